/* Keeping directories from being renamed or removed. */
#include "os/remount/linux/worker.h"

#include "base/path.h"
#include "base/text.h"
#include "os/descriptor.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* The deepest directory that has every pin beneath it. Returns whether there is any pin. */
static bool find_carrier(const struct mount_orders *orders, char carrier[PATH_MAX]) {
  *carrier = '\0';
  list_each(order, orders) {
    if (order->kind == MOUNT_PIN && !*carrier) {
      (void)snprintf(carrier, PATH_MAX, "%s", order->target);
    }
    while (order->kind == MOUNT_PIN && carrier[1] &&
           (!path_contains(carrier, order->target) || text_equal(carrier, order->target))) {
      char *slash = strrchr(carrier, '/');
      slash[slash == carrier] = '\0';
    }
  }
  return *carrier;
}

/* Puts a tree on the bench at its own path beneath a new top, which is returned. */
static int lay_out_as(struct worker *self, int tree, const char *path) {
  int top = path[1] ? clone_new(self, NULL, 0755) : fcntl(tree, F_DUPFD_CLOEXEC, 0);
  struct side side = {self->outside.namespace, top};
  bool laid = top >= 0 && (!path[1] || change_tree(top, 0, READ_ONLY, 0)) && lay_out(self, top);
  if (laid && path[1]) {
    cleanup_fd int target = make_target(self, &side, &(struct mount_order){.target = path, .within = ""}, S_IFDIR)
                                ? find_on_side(&side, path)
                                : -1;
    laid = target >= 0 && attach_tree(tree, target, "");
    self->within = NULL;
  }
  if (!laid) {
    descriptor_close(&top);
  }
  return top;
}

int bury_tree(struct worker *self, int carrier) {
  cleanup_fd int cover = clone_new(self, NULL, 0555);
  int whole = cover >= 0 && attach_tree(cover, carrier, "") ? clone_tree(carrier, "", 0) : -1;
  cleanup_fd int target = whole < 0 ? -1 : find_on_side(&self->inside, PIN_PLACE);
  if (target < 0 || !go_to_side(self, &self->inside) || !attach_tree(whole, target, "")) {
    descriptor_close(&whole);
  }
  return whole;
}

/* A directory cannot be renamed while anything in the namespace is mounted on it, by whatever path. So the pins go on a
 * second view of the host's tree, which is then buried: renames and hard links in the real one keep working. */
bool place_pins(struct worker *self) {
  char path[PATH_MAX];
  if (!find_carrier(self->orders, path)) {
    return true;
  }
  cleanup_fd int carrier = clone_source(self, &(struct mount_order){.source = path}, -1, CLOSED);
  cleanup_fd int top = carrier < 0 ? -1 : lay_out_as(self, carrier, path);
  if (top < 0) {
    return false;
  }
  for (size_t i = self->orders->count; i-- > 0;) { /* deepest first, while its parent is still the real one */
    const struct mount_order *order = &self->orders->items[i];
    if (order->kind == MOUNT_PIN) {
      self->at = i;
      cleanup_fd int target = find_at(carrier, order->target + strlen(path));
      cleanup_fd int pin = target < 0 ? -1 : clone_new(self, NULL, 0);
      if (pin < 0 || !attach_tree(pin, target, "")) {
        return false;
      }
    }
  }
  self->at = self->orders->count;
  cleanup_fd int buried = bury_tree(self, top);
  return buried >= 0;
}
