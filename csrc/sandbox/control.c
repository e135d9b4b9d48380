#include "sandbox/control.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { MOST_QUEUED = 4096 };

struct message {
  struct message *next;
  bool held;
  int fds[MOST_PASSED_DESCRIPTORS];
  size_t fd_count, size, sent;
  char bytes[];
};

static void close_all(int *fds, size_t count) {
  for (size_t i = 0; i < count; i++) {
    descriptor_close(&fds[i]);
  }
}

static void drop_first(struct control *self) {
  struct message *message = self->first;
  self->first = message->next;
  self->queued--;
  close_all(message->fds, message->fd_count);
  free(message);
}

/* Descriptors go with a header alone, which is too small to be sent in part. */
static ssize_t send_some(int fd, const struct message *message) {
  if (message->sent == 0 && message->fd_count > 0) {
    return socket_send(fd, message->bytes, sizeof(struct frame), message->fds, message->fd_count)
               ? (ssize_t)sizeof(struct frame)
               : -1;
  }
  return send(fd, message->bytes + message->sent, message->size - message->sent, MSG_NOSIGNAL);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void flush(struct control *self) {
  while (self->first && !self->first->held) {
    ssize_t count = send_some(self->fd, self->first);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      break;
    }
    if (count < 0) {
      control_hang_up(self);
    }
    if (count < 0 || (self->first->sent += (size_t)count) == self->first->size) {
      drop_first(self);
    }
  }
  int events = (self->ended ? 0 : UV_READABLE) | (self->first && !self->first->held ? UV_WRITABLE : 0);
  if (self->open && (events != self->events || !uv_is_active((uv_handle_t *)&self->poll))) {
    self->events = events;
    (void)uv_poll_start(&self->poll, events, on_ready); /* fails only for a descriptor that another handle has */
  }
}

static void deliver(struct control *self) {
  char *rest = self->rest;
  self->rest = NULL;
  self->received = 0;
  self->on_frame(self, &self->frame, rest ? rest : "", self->fds);
  free(rest);
  close_all(self->fds, MOST_PASSED_DESCRIPTORS);
}

static ssize_t receive_some(struct control *self) {
  const size_t header = sizeof self->frame;
  if (self->received < header) {
    return socket_receive(self->fd, (char *)&self->frame + self->received, header - self->received, self->fds,
                          self->received == 0 ? MOST_PASSED_DESCRIPTORS : 0);
  }
  if (!self->rest && (self->frame.size > self->largest || !(self->rest = calloc(self->frame.size + 1UL, 1)))) {
    return 0;
  }
  return socket_receive(self->fd, self->rest + (self->received - header), header + self->frame.size - self->received,
                        NULL, 0);
}

void control_receive(struct control *self) {
  while (self->open && !self->ended) {
    ssize_t count = receive_some(self);
    if (count < 0 && errno == EAGAIN) {
      return;
    }
    self->ended = count <= 0;
    self->received += count > 0 ? (size_t)count : 0;
    if (self->ended && self->on_end) {
      self->on_end(self);
    } else if (!self->ended && self->received == sizeof self->frame + self->frame.size) {
      deliver(self);
    }
  }
}

static void on_ready(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  control_receive((struct control *)poll);
  flush((struct control *)poll);
}

int control_open(struct control *self, uv_loop_t *loop, int fd) {
  int error = uv_poll_init(loop, &self->poll, fd);
  memset(self->fds, -1, sizeof self->fds);
  self->fd = fd;
  self->open = !error;
  self->open ? flush(self) : descriptor_close(&self->fd);
  return error;
}

void control_hold(struct control *self, bool holding) {
  self->holding = holding;
  for (struct message *message = self->first; message && !holding; message = message->next) {
    message->held = false;
  }
  flush(self);
}

static struct message *compose(struct frame frame, const struct strings *words) {
  list_each(word, words) {
    frame.size += (uint32_t)strlen(*word) + 1;
  }
  struct message *message = malloc(sizeof *message + sizeof frame + frame.size);
  if (message) {
    *message = (struct message){.size = sizeof frame};
    memcpy(message->bytes, &frame, sizeof frame);
    list_each(word, words) {
      memcpy(message->bytes + message->size, *word, strlen(*word) + 1);
      message->size += strlen(*word) + 1;
    }
  }
  return message;
}

void control_send(struct control *self, struct frame frame, const struct strings *words, const int *fds, size_t count) {
  static const struct strings none;
  struct message *message = self->open && self->queued < MOST_QUEUED ? compose(frame, words ? words : &none) : NULL;
  bool whole = message;
  for (size_t i = 0; whole && i < count; i++) {
    whole = (message->fds[message->fd_count++] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0)) >= 0;
  }
  if (!whole) {
    control_hang_up(self);
  }
  if (message) {
    message->held = self->holding;
    self->last = *(self->first ? &self->last->next : &self->first) = message;
    self->queued++;
    flush(self);
  }
}

void control_hang_up(const struct control *self) {
  if (self->open) {
    (void)shutdown(self->fd, SHUT_WR); /* or it is gone already */
  }
}

void control_close(struct control *self, uv_close_cb on_closed) {
  if (!self->open) {
    return;
  }
  self->open = false;
  uv_close((uv_handle_t *)&self->poll, on_closed);
  descriptor_close(&self->fd);
  close_all(self->fds, MOST_PASSED_DESCRIPTORS);
  free(self->rest);
  self->rest = NULL;
  while (self->first) {
    drop_first(self);
  }
}
