#include "feature/net/linux/end.h"

#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>

struct end *end_new(uv_loop_t *loop, int fd, void *owner) {
  struct end *end = fd < 0 ? NULL : calloc(1, sizeof *end);
  if (!end || uv_poll_init(loop, &end->poll, fd) != 0) {
    descriptor_close(&fd);
    free(end);
    return NULL;
  }
  end->fd = fd;
  end->owner = owner;
  return end;
}

/* Starting a watch costs system calls, so one that has not changed is left alone. libuv stops it after an error. */
void end_watch(struct end *end, int events, uv_poll_cb callback) {
  if (events != end->events || callback != end->poll.poll_cb || !uv_is_active((uv_handle_t *)&end->poll)) {
    end->events = events;
    (void)uv_poll_start(&end->poll, events, callback); /* fails only for a descriptor that is watched twice */
  }
}

static void free_end(uv_handle_t *handle) {
  free(handle);
}

void end_close(struct end **end) {
  if (*end) {
    uv_close((uv_handle_t *)&(*end)->poll, free_end);
    descriptor_close(&(*end)->fd);
    *end = NULL;
  }
}

void *end_owner(const uv_poll_t *poll) {
  return ((const struct end *)poll)->owner;
}

bool has_ended(ssize_t count) {
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}
