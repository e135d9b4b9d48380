#include "sandbox/waiters.h"

#ifdef __linux__
#include "base/text.h"
#include "os/descriptor.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MOST_WATCHED = 1024, LONGEST_NAME = 32, WORD_BITS = sizeof(long) * CHAR_BIT };

struct thread {
  int directory; /* in /proc */
  const struct stat *terminal;
};

static bool read_at(const struct thread *self, const char *name, void *bytes, size_t size, unsigned long offset) {
  cleanup_fd int fd = openat(self->directory, name, O_RDONLY | O_CLOEXEC);
  return fd >= 0 && pread(fd, bytes, size, (off_t)offset) > 0;
}

static bool is_terminal(const struct thread *self, long fd) {
  char name[LONGEST_NAME];
  struct stat info;
  (void)snprintf(name, sizeof name, "fd/%ld", fd);
  return fstatat(self->directory, name, &info, 0) == 0 && S_ISCHR(info.st_mode) &&
         (info.st_rdev == self->terminal->st_rdev || info.st_rdev == makedev(5, 0) /* /dev/tty */);
}

static bool polls(const struct thread *self, unsigned long address, unsigned long count) {
  struct pollfd watched[MOST_WATCHED] = {0};
  bool found = count > MOST_WATCHED || (count > 0 && !read_at(self, "mem", watched, count * sizeof *watched, address));
  for (size_t i = 0; !found && i < count; i++) {
    found = watched[i].events & POLLIN && is_terminal(self, watched[i].fd);
  }
  return found;
}

static bool selects(const struct thread *self, unsigned long count, unsigned long address) {
  unsigned long watched[MOST_WATCHED / WORD_BITS] = {0};
  count = !address ? 0 : count < MOST_WATCHED ? count : MOST_WATCHED;
  bool found = count > 0 && !read_at(self, "mem", watched, (count + WORD_BITS - 1) / WORD_BITS * sizeof(long), address);
  for (size_t fd = 0; !found && fd < count; fd++) {
    found = watched[fd / WORD_BITS] >> fd % WORD_BITS & 1 && is_terminal(self, (long)fd);
  }
  return found;
}

/* Each is on a line such as "tfd: 0 events: 19 ...". */
static bool epolls(const struct thread *self, unsigned long epoll) {
  char name[LONGEST_NAME], text[1 << 15] = "";
  (void)snprintf(name, sizeof name, "fdinfo/%lu", epoll);
  bool found = !read_at(self, name, text, sizeof text - 1, 0);
  for (char *at = text; !found && (at = strstr(at, "tfd:"));) {
    long fd = strtol(at + strlen("tfd:"), &at, 10);
    const char *events = text_after(at, " events:");
    found = events && strtoul(events, NULL, 16) & POLLIN && is_terminal(self, fd);
  }
  return found;
}

static bool is_asleep(const struct thread *self) {
  char text[512] = "";
  const char *name_end = read_at(self, "stat", text, sizeof text - 1, 0) ? strrchr(text, ')') : NULL;
  return name_end && text_after(name_end, ") S");
}

/* The file has "running", or the call's number and its arguments. */
static bool is_in_wait(const struct thread *self) {
  char text[256] = "", *rest = NULL;
  if (!read_at(self, "syscall", text, sizeof text - 1, 0)) {
    return true;
  }
  long call = strtol(text, &rest, 10);
  unsigned long first = strtoul(rest, &rest, 16), second = strtoul(rest, &rest, 16);
  switch (rest == text ? -1 : call) {
#ifdef SYS_poll
  case SYS_poll:
#endif
  case SYS_ppoll:
    return polls(self, first, second);
#ifdef SYS_select
  case SYS_select:
#endif
  case SYS_pselect6:
    return selects(self, first, second);
#ifdef SYS_epoll_wait
  case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
  case SYS_epoll_pwait2:
#endif
  case SYS_epoll_pwait:
    return epolls(self, first);
  default:
    return call == SYS_restart_syscall; /* which may be a poll that was stopped and continued */
  }
}

static bool has_waiting_thread(pid_t process, const struct stat *terminal) {
  char path[LONGEST_NAME];
  (void)snprintf(path, sizeof path, "/proc/%d/task", (int)process);
  DIR *threads = opendir(path);
  bool found = false;
  for (const struct dirent *entry; threads && !found && (entry = readdir(threads));) {
    cleanup_fd int fd = *entry->d_name == '.' ? -1 : openat(dirfd(threads), entry->d_name, O_PATH | O_CLOEXEC);
    struct thread thread = {fd, terminal};
    found = fd >= 0 && is_asleep(&thread) && is_in_wait(&thread) && is_asleep(&thread); /* and has not just ended */
  }
  (void)(threads && closedir(threads));
  return found;
}

bool terminal_may_be_awaited(int master, int slave) {
  struct stat terminal;
  pid_t group = tcgetpgrp(master);
  if (group <= 0) {
    return false; /* the command has ended */
  }
  DIR *processes = fstat(slave, &terminal) == 0 ? opendir("/proc") : NULL;
  bool found = !processes;
  for (const struct dirent *entry; !found && (entry = readdir(processes));) {
    pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
    found = process > 0 && getpgid(process) == group && has_waiting_thread(process, &terminal);
  }
  (void)(processes && closedir(processes));
  return found;
}

#else

bool terminal_may_be_awaited(int master, int slave) {
  (void)master, (void)slave;
  return true;
}

#endif
