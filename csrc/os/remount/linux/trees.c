/* Making mounts that are attached nowhere yet. */
#include "os/remount/linux/worker.h"

#include "os/descriptor.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WHOLE_TREE = 0x8000 };
enum { SET_STRING = 1, CREATE = 6 }; /* for fsconfig */

bool change_tree(int tree, unsigned set, unsigned clear, unsigned propagation) {
  const unsigned long long attributes[4] = {set, clear, propagation};
  return syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | WHOLE_TREE, attributes, sizeof attributes) == 0;
}

int clone_tree(int directory, const char *name, unsigned attributes) {
  int flags = CLONE_TREE | O_CLOEXEC | WHOLE_TREE | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
  int tree = (int)syscall(SYS_open_tree, directory, name, flags);
  if (tree >= 0 && attributes && !change_tree(tree, attributes, 0, 0)) {
    descriptor_close(&tree);
  }
  return tree;
}

bool attach_tree(int tree, int directory, const char *name) {
  return syscall(SYS_move_mount, tree, "", directory, name, FROM_DESCRIPTOR | TO_DESCRIPTOR) == 0;
}

int new_tmpfs(double size) {
  char bytes[32];
  cleanup_fd int context = (int)syscall(SYS_fsopen, "tmpfs", 1);
  bool made = context >= 0 && syscall(SYS_fsconfig, context, SET_STRING, "source", "tmpfs", 0) == 0 &&
              syscall(SYS_fsconfig, context, SET_STRING, "mode", "0755", 0) == 0 &&
              (size <= 0 || (snprintf(bytes, sizeof bytes, "%.0f", size) > 0 &&
                             syscall(SYS_fsconfig, context, SET_STRING, "size", bytes, 0) == 0)) &&
              syscall(SYS_fsconfig, context, CREATE, NULL, NULL, 0) == 0;
  return made ? (int)syscall(SYS_fsmount, context, 1, NO_SETUID | NO_DEVICES) : -1;
}

struct name {
  char text[16];
};

/* Makes a link there if it is given one, and else a directory. */
static bool add_to_bench(struct worker *self, const char *link, mode_t mode, struct name *name) {
  if (!go_to_side(self, &self->outside)) {
    return false;
  }
  if (self->bench < 0 &&
      ((self->bench = new_tmpfs(0)) < 0 || !attach_tree(self->bench, self->outside.root, &PIN_PLACE[1]))) {
    descriptor_close(&self->bench);
    return false;
  }
  (void)snprintf(name->text, sizeof name->text, "%u", self->names++);
  return (link ? symlinkat(link, self->bench, name->text) : mkdirat(self->bench, name->text, mode)) == 0;
}

int clone_new(struct worker *self, const char *link, mode_t mode) {
  struct name name;
  return add_to_bench(self, link, mode, &name) ? clone_tree(self->bench, name.text, CLOSED) : -1;
}

int clone_source(struct worker *self, const struct mount_order *order, int target, unsigned attributes) {
  cleanup_fd int source = find_on_side(&self->outside, order->source ? order->source : order->target);
  struct stat info;
  if (source < 0 || (order->inode && fstat(source, &info) != 0)) {
    return -1;
  }
  if ((order->inode && (info.st_ino != order->inode || info.st_dev != order->device)) ||
      (order->in_place && !descriptors_same_file(source, target))) {
    errno = ESTALE;
    return -1;
  }
  return go_to_side(self, &self->outside) ? clone_tree(source, "", attributes) : -1;
}

bool lay_out(struct worker *self, int tree) {
  struct name name;
  return add_to_bench(self, NULL, 0700, &name) && attach_tree(tree, self->bench, name.text);
}
