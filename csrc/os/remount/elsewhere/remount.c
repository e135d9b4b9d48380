#include "os/remount.h"

#include <errno.h>

int open_beneath(int root, const char *path) {
  (void)root, (void)path;
  errno = ENOSYS;
  return -1;
}

bool is_mount_root(int fd) {
  (void)fd;
  return false;
}

bool remount_is_possible(void) {
  return false;
}

bool remount_can_enter(int namespace) {
  (void)namespace;
  return false;
}

bool remount(int namespace, const struct mount_orders *orders, size_t *failed, struct failure *why) {
  (void)namespace;
  if (failed) {
    *failed = orders->count;
  }
  fail(why, "cannot change the sandbox's mounts: that needs Linux");
  errno = ENOSYS;
  return orders->count == 0;
}
