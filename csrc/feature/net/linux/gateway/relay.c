/* Carries an admitted connection's bytes with splice, so that they never enter this process. */
#include "feature/net/linux/gateway/parts.h"

#include "os/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

enum {
  PIPE_SIZE = 1 << 20,
  MOST_LARGE_PIPES = 4, /* the kernel counts them against all of the user's programs */
  TURN = 8,             /* pipefuls, before other connections get theirs */
  HALF_CLOSED_MS = 120000,
};

static bool borrow_pipe(struct gateway *gateway, struct flow *flow) {
  if (gateway->spare_pipe[0] >= 0) {
    memcpy(flow->pipe, gateway->spare_pipe, sizeof flow->pipe);
    gateway->spare_pipe[0] = gateway->spare_pipe[1] = -1;
    return true;
  }
  if (pipe2(flow->pipe, O_CLOEXEC | O_NONBLOCK) != 0) {
    return false;
  }
  if (++gateway->pipe_count <= MOST_LARGE_PIPES) {
    (void)fcntl(flow->pipe[0], F_SETPIPE_SZ, PIPE_SIZE); /* a small one is only slower */
  }
  return true;
}

static void return_pipe(struct gateway *gateway, struct flow *flow) {
  if (flow->pipe[0] >= 0 && flow->waiting == 0 && gateway->spare_pipe[0] < 0) {
    memcpy(gateway->spare_pipe, flow->pipe, sizeof flow->pipe);
    flow->pipe[0] = flow->pipe[1] = -1;
  }
  gateway->pipe_count -= flow->pipe[0] >= 0;
  descriptor_close(&flow->pipe[0]);
  descriptor_close(&flow->pipe[1]);
  flow->waiting = 0;
}

void flow_release(struct gateway *gateway, struct flow *flow) {
  return_pipe(gateway, flow);
  *flow = (struct flow){.pipe = {-1, -1}, .done = true};
}

void relay_rest(struct gateway *gateway) {
  gateway->pipe_count -= gateway->spare_pipe[0] >= 0;
  descriptor_close(&gateway->spare_pipe[0]);
  descriptor_close(&gateway->spare_pipe[1]);
}

static bool is_behind(const struct flow *flow) {
  return flow->waiting > 0;
}

/* One system call's worth; returns what that did. */
static ssize_t step(struct gateway *gateway, struct flow *flow, int from, int to) {
  ssize_t count;
  if (flow->waiting > 0) {
    count = splice(flow->pipe[0], NULL, to, NULL, flow->waiting, SPLICE_F_NONBLOCK);
    flow->waiting -= count > 0 ? (size_t)count : 0;
  } else {
    bool has_pipe = flow->pipe[0] >= 0 || borrow_pipe(gateway, flow);
    count = has_pipe ? splice(from, NULL, flow->pipe[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK) : -1;
    flow->waiting = count > 0 ? (size_t)count : 0;
  }
  return count;
}

static void pump(struct gateway *gateway, struct flow *flow, int from, int to) {
  ssize_t count = 1;
  for (int steps = 0; !flow->done && count > 0 && steps < 2 * TURN; steps++) {
    count = step(gateway, flow, from, to);
  }
  if (has_ended(count)) {
    (void)shutdown(to, SHUT_WR); /* it may be gone already */
    flow_release(gateway, flow);
  } else if (flow->waiting == 0) {
    return_pipe(gateway, flow);
  }
}

static int interest(const struct flow *outgoing, const struct flow *incoming) {
  return (!outgoing->done && !is_behind(outgoing) ? UV_READABLE : 0) | (is_behind(incoming) ? UV_WRITABLE : 0);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
  struct connection *self = end_owner(poll);
  bool client = poll == &self->client->poll;
  if (status < 0 || events & (client ? UV_READABLE : UV_WRITABLE)) {
    pump(self->gateway, &self->up, self->client->fd, self->server->fd);
  }
  if (status < 0 || events & (client ? UV_WRITABLE : UV_READABLE)) {
    pump(self->gateway, &self->down, self->server->fd, self->client->fd);
  }
  bool sandbox_is_done = self->kind == DOOR_IN ? self->down.done : self->up.done;
  if ((self->up.done && self->down.done) || (self->gateway->done && sandbox_is_done)) {
    connection_close(self);
    return;
  }
  connection_allow(self, self->up.done || self->down.done ? HALF_CLOSED_MS : 0);
  end_watch(self->client, interest(&self->up, &self->down), on_ready);
  end_watch(self->server, interest(&self->down, &self->up), on_ready);
}

void relay_start(struct connection *self) {
  self->state = RELAYING;
  on_ready(&self->client->poll, 0, UV_READABLE | UV_WRITABLE);
}
