/* A watched socket. It outlives its owner by a turn of the loop. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct end {
  uv_poll_t poll;
  int fd, events;
  void *owner;
};

/* This takes the descriptor even when it fails, and accepts -1. */
struct end *end_new(uv_loop_t *loop, int fd, void *owner);
void end_watch(struct end *end, int events, uv_poll_cb callback);
void end_close(struct end **end);
void *end_owner(const uv_poll_t *poll);
/* Whether what a read has returned means that no more will come. */
bool has_ended(ssize_t count);
