/* Ahead of the backend: moves into the mount namespace that has the overlays of sandbox/overlays.h. */
#include "inside/enter.h"

#include <errno.h>

#ifdef __linux__
#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

void join_namespace(const char *path, char *const *backend) {
  char directory[PATH_MAX];
  bool has_directory = getcwd(directory, sizeof directory);
  int mounts = open(path, O_RDONLY | O_CLOEXEC), owner = mounts < 0 ? -1 : ioctl(mounts, NS_GET_USERNS);
  if (owner < 0 || setns(owner, CLONE_NEWUSER) != 0 || setns(mounts, CLONE_NEWNS) != 0) {
    refuse("cannot join the overlays of policy.guards.home");
  }
  if (has_directory && chdir(directory) != 0) {
    refuse("cannot start in %s", directory);
  }
  execv(backend[0], backend);
  refuse("cannot run %s", backend[0]);
}

#else

void join_namespace(const char *path, char *const *backend) {
  (void)backend;
  errno = ENOSYS;
  refuse("cannot join %s", path);
}

#endif
