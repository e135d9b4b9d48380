#include "inside/caller.h"

#ifdef __linux__
#include "base/text.h"
#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LONGEST_STATUS = 16384, RESOLVE_ATTEMPTS = 8, PIDFD_OF_THREAD = O_EXCL };

/* A number from one of /proc's tables, or 0. */
static unsigned long long field_of(int directory, const char *file, const char *label, int base) {
  char text[LONGEST_STATUS];
  cleanup_fd int fd = openat(directory, file, O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : descriptor_read(fd, text, sizeof text - 1);
  text[length > 0 ? length : 0] = '\0';
  const char *found = strstr(text, label);
  return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

static int open_directory(pid_t pid) {
  char path[32];
  (void)snprintf(path, sizeof path, "/proc/%d", (int)pid);
  return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Where bwrap could not mount a fresh /proc, the numbers there are the host's. */
static bool proc_has_our_numbers(void) {
  char self[32] = "";
  return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

/* A process's descriptors are its main thread's, which may have exited. Linux 6.9 can name another thread. */
static int open_pidfd(const struct caller *self) {
  int pidfd = (int)syscall(SYS_pidfd_open, self->thread, PIDFD_OF_THREAD);
  return pidfd >= 0 ? pidfd : (int)syscall(SYS_pidfd_open, self->process, 0);
}

static void find_by_search(struct caller *self) {
  self->process = self->thread;
  while (self->process > 0 && syscall(SYS_tgkill, self->process, self->thread, 0) != 0) {
    self->process--;
  }
  self->pidfd = open_pidfd(self);
  char about[48];
  (void)snprintf(about, sizeof about, "/proc/self/fdinfo/%d", self->pidfd);
  self->directory = open_directory((pid_t)field_of(AT_FDCWD, about, "\nPid:", 10));
}

bool caller_find(struct caller *self, pid_t thread) {
  *self = (struct caller){thread, thread, -1, -1};
  if (!proc_has_our_numbers()) {
    find_by_search(self);
  } else if ((self->directory = open_directory(thread)) >= 0 &&
             (self->pidfd = (int)syscall(SYS_pidfd_open, thread, 0)) < 0) {
    self->process = (pid_t)field_of(self->directory, "status", "\nTgid:", 10);
    self->pidfd = open_pidfd(self);
  }
  return self->pidfd >= 0 && self->directory >= 0;
}

void caller_release(struct caller *self) {
  descriptor_close(&self->pidfd);
  descriptor_close(&self->directory);
}

int caller_descriptor(const struct caller *self, int fd) {
  return (int)syscall(SYS_pidfd_getfd, self->pidfd, fd, 0);
}

bool caller_read(const struct caller *self, uint64_t address, void *bytes, size_t size) {
  struct iovec ours = {bytes, size}, theirs = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
  errno = EFAULT;
  return process_vm_readv(self->thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

/* Not by number, which could be another process's by now. */
bool caller_write(const struct caller *self, uint64_t address, const void *bytes, size_t size) {
  cleanup_fd int memory = openat(self->directory, "mem", O_WRONLY | O_CLOEXEC);
  bool written = memory >= 0 && pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
  errno = EFAULT;
  return written;
}

int caller_resolve(const struct caller *self, const char *path) {
  /* A path that is too long for an address is commonly given through a descriptor. */
  const char *own = text_after(path, "/proc/self/");
  own = own ? own : text_after(path, "/proc/thread-self/");
  own = own || !text_after(path, "/dev/fd/") ? own : text_after(path, "/dev/");
  if (own) {
    return openat(self->directory, own, O_PATH | O_CLOEXEC);
  }
  cleanup_fd int start = openat(self->directory, *path == '/' ? "root" : "cwd", O_PATH | O_CLOEXEC);
  if (start < 0) {
    return -1;
  }
  struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = *path == '/' ? RESOLVE_IN_ROOT : 0};
  int fd = -1, attempts = RESOLVE_ATTEMPTS;
  while ((fd = (int)syscall(SYS_openat2, start, path, &how, sizeof how)) < 0 && errno == EAGAIN && --attempts > 0) {
  }
  /* RESOLVE_IN_ROOT follows none of /proc's links. */
  return fd < 0 && errno == EXDEV && text_after(path, "/proc/") ? openat(start, path + 1, O_PATH | O_CLOEXEC) : fd;
}

enum pending caller_pending_signal(const struct caller *self) {
  unsigned long long open = ~field_of(self->directory, "status", "\nSigBlk:", 16);
  bool own_status = self->thread == self->process || proc_has_our_numbers();
  if (own_status && field_of(self->directory, "status", "\nSigPnd:", 16) & open) {
    return PENDING_FOR_THREAD;
  }
  return field_of(self->directory, "status", "\nShdPnd:", 16) & open ? PENDING_FOR_PROCESS : PENDING_NONE;
}

#endif
