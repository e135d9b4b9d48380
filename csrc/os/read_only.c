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
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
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

int read_only_copy(struct arena *arena, int fd, long long limit) {
  struct stat info;
  cleanup_fd int copy = fstat(fd, &info) == 0 ? memfd_create("input", MFD_CLOEXEC) : -1;
  if (copy < 0 || info.st_size > limit) {
    errno = copy < 0 ? errno : EFBIG;
    return -1;
  }
  ssize_t count = 1;
  for (off_t at = 0; count > 0 && at < info.st_size;) {
    count = sendfile(copy, fd, &at, (size_t)(info.st_size - at));
  }
  int view = count < 0 ? -1 : open(text_format(arena, "/proc/self/fd/%d", copy), O_RDONLY | O_CLOEXEC);
  if (view >= 0 && lseek(view, lseek(fd, 0, SEEK_CUR), SEEK_SET) < 0) {
    descriptor_close(&view);
  }
  return view;
}

#else

int read_only_view(int fd, const char *path) {
  (void)fd, (void)path;
  return -1;
}

int read_only_copy(struct arena *arena, int fd, long long limit) {
  (void)arena, (void)fd, (void)limit;
  errno = ENOTSUP;
  return -1;
}

#endif
