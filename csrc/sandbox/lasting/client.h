/* Reaching the holder of a name. These block, and need no library. */
#pragma once

#include "host/names.h"
#include "sandbox/lasting/protocol.h"

struct reply {
  struct frame frame;
  struct strings words;
  const char *text; /* the first of them, or "" */
  int fds[2];       /* for the receiver to close */
};

/* Returns a socket on which the holder has been greeted; or -1 if there is none. */
int holder_connect(struct arena *arena, const char *link);
/* Starts one, which gives the name up at the end of the pipe `owner`, unless that is -1. Returns the same, and fails
 * with errno EEXIST if another holds the name. */
int holder_start(struct host *host, const char *name, int owner, struct failure *why);
/* Connects, and starts one if need be. */
int holder_reach(struct host *host, const char *name, int owner, struct failure *why);
/* The words may be NULL. */
bool holder_send(struct arena *arena, int socket, struct frame frame, const struct strings *words);
bool holder_receive(struct arena *arena, int socket, struct reply *reply);
/* One request on a connection of its own. Returns the answer, or NULL. */
const char *holder_ask(struct host *host, const char *name, struct frame frame, const struct strings *words,
                       struct failure *why);
