#include "os/remount.h"

#ifdef __linux__
#include "os/process.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TIMEOUT_MS = 1000, READ_ONLY_NO_SETUID_NO_DEVICES = 7 /* for mount_setattr */ };

struct order {
  int namespace;
  const char *source, *target;
};

/* A mount can be copied only within a namespace of one's own, so that comes first. */
static int mount_in_child(const void *context) {
  const struct order *order = context;
  const unsigned long long attributes[4] = {READ_ONLY_NO_SETUID_NO_DEVICES};
  struct open_how how = {.flags = O_PATH, .resolve = RESOLVE_NO_SYMLINKS};
  struct stat info;
  int owner = ioctl(order->namespace, NS_GET_USERNS);
  bool apart = owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && unshare(CLONE_NEWNS) == 0;
  long tree = apart ? syscall(SYS_open_tree, AT_FDCWD, order->source, CLONE_TREE) : -1;
  bool inside = tree >= 0 && syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, attributes, sizeof attributes) == 0 &&
                setns(order->namespace, CLONE_NEWNS) == 0;
  long target = inside ? syscall(SYS_openat2, AT_FDCWD, order->target, &how, sizeof how) : -1;
  return target < 0 || fstat((int)target, &info) != 0 || !S_ISREG(info.st_mode) ||
         syscall(SYS_move_mount, tree, "", target, "", FROM_DESCRIPTOR | TO_DESCRIPTOR) != 0;
}

bool mount_file_over(int namespace, const char *source, const char *target) {
  struct process child;
  return process_start(&child, (struct child){.function = mount_in_child,
                                              .context = &(struct order){namespace, source, target}}) &&
         process_end(&child, TIMEOUT_MS) == 0;
}

#else

bool mount_file_over(int namespace, const char *source, const char *target) {
  (void)namespace, (void)source, (void)target;
  return false;
}

#endif
