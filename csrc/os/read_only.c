#include "os/read_only.h"

#include "os/descriptor.h"
#include "os/process.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const char *descriptor_path(struct arena *arena, int fd) {
  char path[PATH_MAX];
  ssize_t length = readlink(text_format(arena, "/proc/self/fd/%d", fd), path, sizeof path);
  return length > 0 && length < (ssize_t)sizeof path && *path == '/' ? text_slice(arena, path, (size_t)length) : NULL;
}

#ifdef __linux__
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

enum { PARENT_FD = 3 };

/* A remount has to repeat the flags that the namespace has locked. These have the same values in both sets. */
static int send_view(const void *context) {
  const char *path = context;
  struct statvfs info;
  bool mounted =
      unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && mount(path, path, NULL, MS_BIND, NULL) == 0 &&
      statvfs(path, &info) == 0 &&
      mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | (info.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)),
            NULL) == 0;
  int view = mounted ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) : -1;
  return descriptor_send(PARENT_FD, view, errno) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int read_only_view(int fd, const char *path) {
  cleanup_process struct process helper;
  struct child child = {.function = send_view,
                        .context = path,
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, SOCKET_TO_CHILD),
                        CHILD_CLOSES_REST};
  int view = process_start(&helper, child) ? descriptor_receive(helper.ends[PARENT_FD]) : -1;
  if (view >= 0 && (!descriptors_same_file(fd, view) || fcntl(view, F_SETFL, fcntl(fd, F_GETFL)) != 0 ||
                    lseek(view, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0)) {
    descriptor_close(&view);
  }
  return view;
}

#else

int read_only_view(int fd, const char *path) {
  (void)fd, (void)path;
  return -1;
}

#endif
