/* Going between the namespaces, and finding paths in them. */
#include "os/remount/linux/worker.h"

#include "os/descriptor.h"

#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TOP_OF_MOUNT = 0x2000 };

bool go_to_side(struct worker *self, const struct side *side) {
  bool there = self->current == side->namespace || setns(side->namespace, CLONE_NEWNS) == 0;
  self->current = there ? side->namespace : self->current;
  return there;
}

int find_at(int directory, const char *path) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  path += strspn(path, "/");
  return (int)syscall(SYS_openat2, directory, *path ? path : ".", &how, sizeof how);
}

int open_beneath(int root, const char *path) {
  struct open_how how = {.flags = O_PATH | O_CLOEXEC | O_NOFOLLOW, .resolve = RESOLVE_NO_SYMLINKS};
  return (int)syscall(SYS_openat2, root, path[1] ? path + 1 : ".", &how, sizeof how);
}

bool is_mount_root(int fd) {
  struct statx info;
  return statx(fd, "", AT_EMPTY_PATH, 0, &info) == 0 && info.stx_attributes & TOP_OF_MOUNT;
}

int find_on_side(const struct side *side, const char *path) {
  return find_at(side->root, path + side->skipped);
}

static int open_root(void) {
  return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Root's sandbox may have no user namespace of its own, and then a mount in our copy could spread to the host. */
bool worker_begin(struct worker *self) {
  cleanup_fd int owner = ioctl(self->inside.namespace, NS_GET_USERNS);
  cleanup_fd int own = owner < 0 ? -1 : open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
  (void)umask(0);
  return own >= 0 && (descriptors_same_file(own, owner) || setns(owner, CLONE_NEWUSER) == 0) &&
         unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
         (self->outside.namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) >= 0 &&
         (self->outside.root = open_root()) >= 0 && go_to_side(self, &self->inside) &&
         (self->inside.root = open_root()) >= 0;
}
