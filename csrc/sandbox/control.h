/* A socket that carries frames, without ever blocking. */
#pragma once

#include "os/descriptor.h"
#include "wire/frame.h"

#include <uv.h>

struct control {
  uv_poll_t poll;
  /* Set by the owner: */
  void *owner;
  size_t largest; /* a frame with more bytes ends the connection */
  /* `rest` holds the frame's `size` bytes and a NUL. The descriptors that are not set to -1 are closed afterwards. */
  void (*on_frame)(struct control *control, const struct frame *frame, const char *rest, int *fds);
  void (*on_end)(struct control *control); /* may be NULL */

  int fd, events;
  bool open, holding, ended;
  struct message *first, *last;
  size_t queued;
  struct frame frame;
  char *rest;
  size_t received;
  int fds[MOST_PASSED_DESCRIPTORS];
};

/* Takes the descriptor. Returns a libuv error or 0. */
int control_open(struct control *self, uv_loop_t *loop, int fd);
/* Copies the words and the descriptors. If that fails, or the other end has long stopped reading, it hangs up. */
void control_send(struct control *self, struct frame frame, const struct strings *words, const int *fds, size_t count);
/* While it is held, frames queue up. */
void control_hold(struct control *self, bool holding);
/* Takes whatever has arrived. */
void control_receive(struct control *self);
/* Tells the other end that nothing more will come. */
void control_hang_up(const struct control *self);
/* The memory has to last until the callback, which may be NULL. Does nothing unless it is open. */
void control_close(struct control *self, uv_close_cb on_closed);
