/* Carrying out one order after another. */
#include "os/remount/linux/worker.h"

#include "base/path.h"
#include "base/text.h"
#include "os/descriptor.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TRIES = 8 };

/* A process that is in the old mounts stays there. They become peers of the new, so that a guard reaches both. */
static int clone_kept(struct worker *self, const char *path) {
  cleanup_fd int old = find_on_side(&self->inside, path);
  return old >= 0 && go_to_side(self, &self->inside) && change_tree(old, 0, 0, MS_SHARED) ? clone_tree(old, "", 0) : -1;
}

static bool is_directory(int fd) {
  struct stat info;
  return fstat(fd, &info) == 0 && S_ISDIR(info.st_mode);
}

/* The target is -1 if it has yet to be made. */
static int make_tree(struct worker *self, const struct mount_order *order, int target) {
  switch (order->kind) {
  case MOUNT_READ:
    return clone_source(self, order, target, CLOSED);
  case MOUNT_WRITE:
    return clone_source(self, order, target, NO_SETUID | NO_DEVICES);
  case MOUNT_DEVICE:
    return clone_source(self, order, target, NO_SETUID);
  case MOUNT_MASK: /* without devices allowed, opening /dev/null is refused */
    return (target < 0 ? !order->of_file : is_directory(target))
               ? clone_new(self, NULL, 0)
               : clone_source(self, &(struct mount_order){.source = "/dev/null"}, target, CLOSED);
  case MOUNT_PRIVATE:
    return new_tmpfs(order->size);
  case MOUNT_LINK:
    return clone_new(self, order->source, 0);
  case MOUNT_KEEP:
    return clone_kept(self, order->target);
  case MOUNT_TREE:
    return fcntl(order->tree, F_DUPFD_CLOEXEC, 0);
  default:
    return clone_new(self, NULL, 0755);
  }
}

/* A read-only tmpfs is written through a mount that only we have. */
static bool open_within(struct worker *self, const struct side *side, const char *within) {
  if (self->within && text_equal(self->within, within)) {
    return true;
  }
  self->within = NULL;
  descriptor_close(&self->opened);
  struct statfs system;
  struct stat info;
  if ((self->opened = find_on_side(side, within)) < 0 || fstatfs(self->opened, &system) != 0) {
    return false;
  }
  if (system.f_flags & ST_RDONLY && system.f_type == TMPFS_MAGIC) {
    cleanup_fd int sealed = self->opened;
    self->opened =
        go_to_side(self, side) ? (int)syscall(SYS_open_tree, sealed, "", CLONE_TREE | O_CLOEXEC | AT_EMPTY_PATH) : -1;
    if (self->opened < 0 || !change_tree(self->opened, 0, READ_ONLY, 0) || fstat(self->opened, &info) != 0 ||
        (!(info.st_mode & S_IXUSR) && fchmodat(self->opened, ".", 0111, 0) != 0)) { /* a mask has to be passed now */
      return false;
    }
  }
  self->within = within;
  return true;
}

bool make_target(struct worker *self, const struct side *side, const struct mount_order *order, mode_t type) {
  char path[PATH_MAX], *rest = NULL;
  if (snprintf(path, sizeof path, "%s", order->target + strlen(order->within)) >= (int)sizeof path) {
    errno = ENAMETOOLONG;
    return false;
  }
  cleanup_fd int parent = open_within(self, side, order->within) ? find_at(self->opened, "") : -1;
  for (const char *name = strtok_r(path, "/", &rest), *next; parent >= 0 && name; name = next) {
    next = strtok_r(NULL, "/", &rest);
    int made = next || type == S_IFDIR ? mkdirat(parent, name, 0755)
               : type == S_IFLNK       ? symlinkat(order->source, parent, name)
                                       : mknodat(parent, name, S_IFREG | 0444, 0);
    if (!next || (made != 0 && errno != EEXIST)) {
      return made == 0 || errno == EEXIST;
    }
    cleanup_fd int above = parent;
    parent = find_at(above, name);
  }
  return false;
}

static int assemble(struct worker *self, int tree, size_t index) {
  const struct mount_order *order = &self->orders->items[index];
  struct side bench = {self->outside.namespace, tree, strlen(order->target)};
  self->within = NULL; /* the same name is another directory there */
  bool whole = lay_out(self, tree) && place_all(self, &bench, index + 1, order->inner) && go_to_side(self, &bench);
  self->within = NULL;
  self->at = whole ? index : self->at;
  return whole ? clone_tree(tree, "", 0) : -1;
}

static bool is_sealed_mount(int fd) {
  struct statfs system;
  return is_mount_root(fd) && fstatfs(fd, &system) == 0 && system.f_flags & ST_RDONLY;
}

/* The kernel keeps a mount of the host's in place, so the lifting ends there. */
static bool lift(struct worker *self, const char *path) {
  char parent[PATH_MAX];
  (void)snprintf(parent, sizeof parent, "%.*s", (int)(path_name(path) - path), path);
  cleanup_fd int directory = find_on_side(&self->inside, parent);
  bool lifted = directory >= 0 && go_to_side(self, &self->inside) && fchdir(directory) == 0 &&
                umount2(path_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
  for (bool more = lifted; more;) {
    cleanup_fd int next = open_beneath(self->inside.root, path);
    more = is_sealed_mount(next) && umount2(path_name(path), MNT_DETACH | UMOUNT_NOFOLLOW) == 0;
  }
  return lifted;
}

static bool seal(struct worker *self, const char *path) {
  const unsigned long long attributes[4] = {CLOSED};
  cleanup_fd int mount = find_on_side(&self->inside, path);
  return mount >= 0 && go_to_side(self, &self->inside) &&
         syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, attributes, sizeof attributes) == 0;
}

static bool place(struct worker *self, const struct side *side, size_t index) {
  const struct mount_order *order = &self->orders->items[self->at = index];
  if (order->kind == MOUNT_LIFT || order->kind == MOUNT_SEAL) {
    return (order->kind == MOUNT_LIFT ? lift : seal)(self, order->target);
  }
  cleanup_fd int target = find_on_side(side, order->target);
  if (target < 0 && errno == ELOOP && order->within && order->kind == MOUNT_LINK) {
    return make_target(self, side, order, S_IFLNK); /* which fails unless that link is the last name */
  }
  if (target < 0 && (errno != ENOENT || !order->within)) {
    return false;
  }
  if (target < 0 && order->kind == MOUNT_LINK) {
    return make_target(self, side, order, S_IFLNK);
  }
  cleanup_fd int tree = make_tree(self, order, target);
  if (tree >= 0 && order->inner > 0) {
    cleanup_fd int top = tree;
    tree = assemble(self, top, index);
  }
  if (tree >= 0 && target < 0 && make_target(self, side, order, is_directory(tree) ? S_IFDIR : S_IFREG)) {
    target = find_on_side(side, order->target);
  }
  if (tree < 0 || target < 0) {
    return false;
  }
  if (is_directory(tree) != is_directory(target)) {
    errno = is_directory(tree) ? ENOTDIR : EISDIR;
    return false;
  }
  return go_to_side(self, side) && attach_tree(tree, target, "");
}

bool place_all(struct worker *self, const struct side *side, size_t first, size_t count) {
  for (size_t i = first; i < first + count; i += 1 + self->orders->items[i].inner) {
    /* The host may replace the file between two of our steps. */
    for (int tries = 1; self->orders->items[i].kind != MOUNT_PIN && !place(self, side, i); tries++) {
      if (tries == TRIES || self->at != i || (errno != ESTALE && errno != ENOENT)) {
        return false;
      }
    }
  }
  return true;
}
