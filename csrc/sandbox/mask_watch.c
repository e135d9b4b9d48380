#include "sandbox/mask_watch.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "sandbox/hidden_check.h"
#include "sandbox/mend/mender.h"
#include "sandbox/service.h"

#include <fcntl.h>

enum {
  /* Taking inotify down again costs milliseconds, which a short command should not pay. */
  LISTEN_AFTER_MS = 25,
  /* For what inotify cannot see: another machine's writes, or a directory further up renamed. */
  POLL_MS = 500,
  MOST_HELD = 256,
};

struct masks {
  struct sandbox *sandbox;
  const struct plan *plan;
  struct snapshot snapshot;
  uv_timer_t timer;
  bool listening;
};

static int hold(const struct fingerprint *item) {
  return open(item->path, O_PATH | O_CLOEXEC | O_NOFOLLOW);
}

/* No grace: the file is in plain sight for as long as anything runs. */
static void check(struct masks *masks) {
  list_each(item, &masks->snapshot) {
    if (!masks->sandbox->killed && watch_replaced(item)) {
      item->stopped = true;
      sandbox_kill(masks->sandbox);
    }
  }
}

static void on_event(uv_fs_event_t *event, const char *name, int events, int status) {
  (void)name, (void)status;
  if (events & UV_RENAME) {
    check(event->data);
  }
}

void directories_listen(struct arena *arena, uv_loop_t *loop, const struct strings *paths, uv_fs_event_cb hear,
                        void *data) {
  list_each(path, paths) {
    uv_fs_event_t *event = arena_new(arena, uv_fs_event_t);
    if (uv_fs_event_init(loop, event) == 0) {
      event->data = data;
      (void)uv_fs_event_start(event, hear, *path, 0);
    }
  }
}

static void listen_to_parents(struct masks *masks) {
  struct arena *arena = masks->sandbox->arena;
  struct strings parents = {0};
  list_each(item, &masks->snapshot) {
    strings_add_once(arena, &parents, path_parent(arena, item->path));
  }
  list_each(path, &parents) {
    uv_fs_event_t *event = arena_new(arena, uv_fs_event_t);
    if (uv_fs_event_init(masks->sandbox->loop, event) == 0) {
      sandbox_adopt(masks->sandbox, event);
      event->data = masks;
      (void)uv_fs_event_start(event, on_event, *path, 0);
    }
  }
}

static void on_timer(uv_timer_t *timer) {
  struct masks *masks = timer->data;
  if (!masks->listening) {
    masks->listening = true;
    listen_to_parents(masks);
  }
  check(masks);
}

static void on_busy(void *state, bool busy) {
  struct masks *masks = state;
  if (masks->snapshot.count > 0) {
    (void)(busy ? uv_timer_start(&masks->timer, on_timer, LISTEN_AFTER_MS, POLL_MS) : uv_timer_stop(&masks->timer));
  }
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct masks *masks = state;
  const struct backend *backend = sandbox->setup.choice->builtin;
  (void)why;
  *masks = (struct masks){sandbox, sandbox->plan};
  struct snapshot all = backend_has_mounts(backend) && !backend_mends(sandbox->setup.choice)
                            ? watch_begin(sandbox->plan, true)
                            : (struct snapshot){0};
  list_each(item, &all) {
    if (item->kind == WATCH_MASK) {
      item->held = masks->snapshot.count < MOST_HELD ? hold(item) : -1;
      list_push(sandbox->arena, &masks->snapshot, *item);
    }
  }
  (void)uv_timer_init(sandbox->loop, &masks->timer); /* which cannot fail */
  sandbox_adopt(sandbox, &masks->timer);
  masks->timer.data = masks;
  on_busy(masks, true);
  return true;
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  struct masks *masks = state;
  size_t kept = 0;
  (void)why;
  list_each(item, &masks->snapshot) {
    if (plan_judge(plan, item->path).access == ACCESS_HIDDEN) {
      masks->snapshot.items[kept++] = *item;
    } else {
      descriptor_close(&item->held);
    }
  }
  masks->snapshot.count = kept;
  return true;
}

static void collect(void *state) {
  struct masks *masks = state;
  struct strings alarms = masks->snapshot.count > 0 ? watch_check(masks->plan, &masks->snapshot) : (struct strings){0};
  list_each(alarm, &alarms) {
    sandbox_alarm(masks->sandbox, *alarm);
    masks->sandbox->outdated = true;
  }
  list_each(item, &masks->snapshot) {
    item->stopped = false;
    watch_accept(item);
  }
}

static void stop(void *state) {
  struct masks *masks = state;
  list_each(item, &masks->snapshot) {
    descriptor_close(&item->held);
  }
}

const struct service masks_service = {sizeof(struct masks), start,       .update = update, .on_busy = on_busy,
                                      .collect = collect,   .stop = stop};
