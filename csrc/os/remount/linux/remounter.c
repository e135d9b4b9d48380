/* Orders that are carried out by the process itself. */
#include "os/remount/linux/worker.h"

#include "os/descriptor.h"

#include <errno.h>
#include <sys/mount.h>

struct remounter {
  struct worker worker;
  int carrier; /* of its pins, once there is one */
};

struct remounter *remounter_open(struct arena *arena, int namespace) {
  struct remounter *self = arena_new(arena, struct remounter);
  self->worker = (struct worker){.inside.namespace = namespace, .current = -1, .bench = -1, .opened = -1};
  self->carrier = -1;
  return worker_begin(&self->worker) && go_to_side(&self->worker, &self->worker.outside) ? self : NULL;
}

int remounter_root(const struct remounter *remounter) {
  return remounter->worker.inside.root;
}

/* Nothing may pile up on the bench. */
static bool clear_up(struct worker *self, bool done) {
  int error = errno;
  bool back = go_to_side(self, &self->outside) && (self->bench < 0 || umount2(PIN_PLACE, MNT_DETACH) == 0);
  descriptor_close(&self->bench);
  descriptor_close(&self->opened);
  self->within = NULL;
  errno = done ? errno : error;
  return done && back;
}

bool remounter_apply(struct remounter *remounter, const struct mount_orders *orders) {
  struct worker *self = &remounter->worker;
  self->orders = orders;
  return clear_up(self, place_all(self, &self->inside, 0, orders->count));
}

static bool mount_on_itself(struct worker *self, int root, const char *path) {
  cleanup_fd int target = open_beneath(root, path);
  if (target < 0 || !go_to_side(self, &self->inside)) {
    return false;
  }
  bool mounted = is_mount_root(target);
  cleanup_fd int tree = mounted ? -1 : clone_tree(target, "", 0);
  return mounted || (tree >= 0 && attach_tree(tree, target, ""));
}

bool remounter_hold_link(struct remounter *remounter, const char *path) {
  struct worker *self = &remounter->worker;
  return clear_up(self, mount_on_itself(self, self->inside.root, path));
}

/* One carrier serves for all, since a directory that is mounted on itself leaves those within it in reach. */
bool remounter_pin(struct remounter *remounter, const char *path) {
  struct worker *self = &remounter->worker;
  if (remounter->carrier < 0) {
    cleanup_fd int tree = clone_source(self, &(struct mount_order){.source = "/"}, -1, CLOSED);
    remounter->carrier = tree >= 0 && lay_out(self, tree) ? bury_tree(self, tree) : -1;
  }
  return clear_up(self, remounter->carrier >= 0 && mount_on_itself(self, remounter->carrier, path));
}

void remounter_close(struct remounter *remounter) {
  descriptor_close(&remounter->carrier);
  descriptor_close(&remounter->worker.inside.root);
}
