/* The packets that the firewall refuses, as the kernel reports them over netlink. */
#pragma once

#include "feature/net/linux/inside.h"
#include "feature/net/ruleset.h"

/* A non-blocking socket that gets each report at once; or -1. */
int packet_log_open(struct inside *inside);
/* Adds where the TCP and UDP packets in one datagram were going. False if none was waiting. */
bool packet_log_read(int log, struct arena *arena, struct destinations *refused);
void packet_log_parse(struct arena *arena, const unsigned char *bytes, size_t size, struct destinations *refused);
