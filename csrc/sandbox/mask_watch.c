#include "sandbox/mask_watch.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <fcntl.h>

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

enum {
  /* Taking inotify down again costs milliseconds, which a short command should not pay. */
  LISTEN_AFTER_MS = 25,
  /* For what inotify cannot see: another machine's writes, or a directory further up renamed. */
  POLL_MS = 500,
  MOST_HELD = 256,
};

void masks_hold(struct masks *masks, struct arena *arena, struct snapshot *snapshot) {
  *masks = (struct masks){.arena = arena, .snapshot = snapshot};
  list_each(item, snapshot) {
    if (item->kind == WATCH_MASK && masks->held.count < MOST_HELD) {
      list_push(arena, &masks->held, open(item->path, O_PATH | O_CLOEXEC | O_NOFOLLOW));
    }
  }
}

static void check(struct masks *masks, uv_loop_t *loop) {
  list_each(item, masks->snapshot) {
    if (masks->on_lost && item->kind == WATCH_MASK && watch_replaced(item)) {
      item->stopped = true;
      masks->on_lost(loop);
      masks->on_lost = NULL;
    }
  }
}

static void on_event(uv_fs_event_t *event, const char *name, int events, int status) {
  (void)name, (void)status;
  if (events & UV_RENAME) {
    check(event->data, event->loop);
  }
}

static void listen_to_parents(struct masks *masks, uv_loop_t *loop) {
  struct strings parents = {0};
  list_each(item, masks->snapshot) {
    if (item->kind == WATCH_MASK) {
      strings_add_once(masks->arena, &parents, path_parent(masks->arena, item->path));
    }
  }
  list_each(parent, &parents) {
    uv_fs_event_t *event = arena_new(masks->arena, uv_fs_event_t);
    if (uv_fs_event_init(loop, event) == 0) {
      event->data = masks;
      (void)uv_fs_event_start(event, on_event, *parent, 0); /* when watches have run out, the poll remains */
    }
  }
}

static void on_timer(uv_timer_t *timer) {
  struct masks *masks = timer->data;
  if (!masks->listening) {
    masks->listening = true;
    listen_to_parents(masks, timer->loop);
  }
  check(masks, timer->loop);
}

int masks_watch(struct masks *masks, uv_loop_t *loop, void (*on_lost)(uv_loop_t *loop)) {
  bool any = false;
  list_each(item, masks->snapshot) {
    any |= item->kind == WATCH_MASK;
  }
  masks->on_lost = on_lost;
  int error = any ? uv_timer_init(loop, &masks->timer) : 0;
  masks->timer.data = masks;
  return !any || error ? error : uv_timer_start(&masks->timer, on_timer, LISTEN_AFTER_MS, POLL_MS);
}

void masks_release(struct masks *masks) {
  list_each(fd, &masks->held) {
    descriptor_close(fd);
  }
}
