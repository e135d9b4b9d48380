#include "sandbox/control.h"

#include "os/descriptor.h"

#include <errno.h>
#include <sys/socket.h>

static void on_ready(uv_poll_t *poll, int status, int events);

static void flush(struct control *self) {
  ssize_t count = self->sent < self->released
                      ? send(self->fd, self->outgoing.bytes + self->sent, self->released - self->sent, MSG_NOSIGNAL)
                      : 0;
  /* If enter is gone, its exit is what gets reported. */
  self->sent = count >= 0                          ? self->sent + (size_t)count
               : errno == EAGAIN || errno == EINTR ? self->sent
                                                   : self->released;
  int events = (self->ended ? 0 : UV_READABLE) | (self->sent < self->released ? UV_WRITABLE : 0);
  if (!uv_is_closing((uv_handle_t *)&self->poll)) {
    (void)uv_poll_start(&self->poll, events, on_ready); /* fails only for a descriptor that another handle has */
  }
}

void control_receive(struct control *self) {
  while (!self->ended) {
    struct frame frame = {0};
    if (self->received >= sizeof frame) {
      memcpy(&frame, self->incoming, sizeof frame);
    }
    size_t wanted = sizeof frame + frame.size;
    if (self->received == wanted) {
      self->received = 0;
      self->on_frame(self, &frame, self->incoming + sizeof frame, self->descriptor);
      descriptor_close(&self->descriptor);
      continue;
    }
    ssize_t count = wanted > sizeof self->incoming
                        ? 0
                        : socket_receive(self->fd, self->incoming + self->received, wanted - self->received,
                                         &self->descriptor, self->descriptor < 0);
    if (count < 0 && errno == EAGAIN) {
      return;
    }
    self->ended = count <= 0;
    self->received += count > 0 ? (size_t)count : 0;
  }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  control_receive((struct control *)poll);
  flush((struct control *)poll);
}

int control_open(struct control *self, struct arena *arena, uv_loop_t *loop) {
  int ends[2] = {-1, -1}, error = uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, 0);
  *self = (struct control){
      .fd = ends[0], .theirs = ends[1], .on_frame = self->on_frame, .outgoing.arena = arena, .descriptor = -1};
  return error ? error : uv_poll_init(loop, &self->poll, self->fd);
}

void control_hold(struct control *self, bool holding) {
  self->holding = holding;
  self->released = holding ? self->released : self->outgoing.length;
  flush(self);
}

void control_send(struct control *self, struct frame frame, const struct strings *words) {
  frame_append(&self->outgoing, frame, words);
  control_hold(self, self->holding);
}

void control_hang_up(const struct control *self) {
  (void)shutdown(self->fd, SHUT_WR); /* or it is gone already */
}

void control_close(struct control *self) {
  descriptor_close(&self->fd);
  descriptor_close(&self->theirs);
  descriptor_close(&self->descriptor);
}
