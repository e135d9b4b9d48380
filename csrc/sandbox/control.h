/* The supervisor's end of the socket to enter: frames, without ever blocking. */
#pragma once

#include "wire/frame.h"

#include <uv.h>

struct control {
  uv_poll_t poll;
  int fd, theirs;
  /* `rest` holds the frame's `size` bytes. The descriptor, if one came, is closed afterwards. */
  void (*on_frame)(struct control *control, const struct frame *frame, const char *rest, int fd);
  struct buffer outgoing;
  size_t sent, released; /* nothing beyond `released` is sent yet */
  bool holding, ended;
  char incoming[sizeof(struct frame) + sizeof(struct ending)];
  size_t received;
  int descriptor;
};

/* Returns a libuv error or 0. control_close has to follow, once the loop has ended. */
int control_open(struct control *self, struct arena *arena, uv_loop_t *loop);
void control_send(struct control *self, struct frame frame, const struct strings *words);
/* While it is held, frames queue up. */
void control_hold(struct control *self, bool holding);
/* Takes whatever has arrived. */
void control_receive(struct control *self);
/* Tells enter that nothing more will come. */
void control_hang_up(const struct control *self);
void control_close(struct control *self);
