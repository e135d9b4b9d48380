#include "sandbox/mask_watch.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/remount.h"

#include <fcntl.h>

enum {
  /* Taking inotify down again costs milliseconds, which a short command should not pay. */
  LISTEN_AFTER_MS = 25,
  /* For what inotify cannot see: another machine's writes, or a directory further up renamed. */
  POLL_MS = 500,
  MOST_HELD = 256,
};

static int hold(const struct fingerprint *item) {
  return open(item->path, O_PATH | O_CLOEXEC | O_NOFOLLOW);
}

void masks_hold(struct masks *masks, const struct plan *plan, struct snapshot *snapshot) {
  size_t count = 0;
  *masks = (struct masks){plan, plan->arena, snapshot, .namespace = -1};
  list_each(item, snapshot) {
    item->held = item->kind == WATCH_MASK && count++ < MOST_HELD ? hold(item) : -1;
  }
}

void masks_take_namespace(struct masks *masks, int namespace) {
  masks->namespace = fcntl(namespace, F_DUPFD_CLOEXEC, 0);
}

/* Programs rewrite their credential files all the time, as git does with each push, and that must stop no command. */
static bool hide_again(struct masks *masks, struct fingerprint *item) {
  const char *mask = "/dev/null";
  list_each(file, &masks->plan->substitutes) {
    mask = text_equal(file->path, item->path)
               ? walk_path(masks->plan->host, host_stored_path(masks->plan->host, file->contents)).node->path
               : mask;
  }
  if (!rule_has(item->rule, TRAIT_CREDENTIAL) || masks->namespace < 0 || item->held < 0) {
    return false;
  }
  descriptor_close(&item->held);
  item->held = hold(item);
  watch_accept(item); /* first, so that a second replacement is noticed too */
  struct failure why;
  return item->hidden_again = remount_one(masks->namespace, (struct mount_order){MOUNT_READ, item->path, mask}, &why);
}

static void check(struct masks *masks, uv_loop_t *loop) {
  list_each(item, masks->snapshot) {
    if (masks->on_lost && item->kind == WATCH_MASK && watch_replaced(item) && !hide_again(masks, item)) {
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

static void listen_to_parents(struct masks *masks, uv_loop_t *loop) {
  struct strings parents = {0};
  list_each(item, masks->snapshot) {
    if (item->kind == WATCH_MASK) {
      strings_add_once(masks->arena, &parents, path_parent(masks->arena, item->path));
    }
  }
  directories_listen(masks->arena, loop, &parents, on_event, masks);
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
  descriptor_close(&masks->namespace);
  list_each(item, masks->snapshot) {
    descriptor_close(&item->held);
  }
}
