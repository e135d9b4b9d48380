/* Taking a name, and the socket by which its holder is reached. See protocol.h. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Returns the listening socket; or -1, with errno EEXIST if another holds the name. */
int name_claim(struct arena *arena, const char *link, struct failure *why);
void name_release(const char *link);
/* Whether the link is gone or another process's. One that cannot be read just now is not. */
bool name_is_lost(const char *link);
/* The id of the process at the other end, or 0. */
int socket_peer(int socket);
