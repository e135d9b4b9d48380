/* Without a process namespace of its own, "everything that the command started" has to be read from /proc. */
#include "inside/enter.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_ANCESTRY = 4096 };

/* 0 for one that is gone or not ours to see, and -1 if we lack the means to look. */
static pid_t parent_of(pid_t pid) {
  char text[512];
  (void)snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) {
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -1 : 0;
  }
  ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[length > 0 ? length : 0] = '\0';
  const char *name_end = strrchr(text, ')'); /* "PID (name) S PARENT", where the name may hold anything */
  return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* The ancestor's child that the process is or descends from; or 0; or -1, as above. */
static pid_t branch_of(pid_t pid, pid_t ancestor) {
  for (int depth = 0; pid > 1 && depth < DEEPEST_ANCESTRY; depth++) {
    pid_t parent = parent_of(pid);
    if (parent == ancestor) {
      return pid;
    }
    pid = parent;
  }
  return pid < 0 ? -1 : 0;
}

enum descendants signal_descendants(int signal, const pid_t *spared) {
  DIR *processes = opendir("/proc");
  if (!processes) {
    return DESCENDANTS_UNKNOWN;
  }
  bool any = false, unknown = false;
  pid_t self = getpid();
  for (const struct dirent *entry; (entry = readdir(processes));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10), branch = branch_of(pid, self);
    for (const pid_t *other = spared; other && *other; other++) {
      branch = branch == *other ? 0 : branch;
    }
    unknown |= branch < 0;
    if (branch > 0) {
      kill(pid, signal);
      any = true;
    }
  }
  closedir(processes);
  return unknown ? DESCENDANTS_UNKNOWN : any ? DESCENDANTS_SOME : DESCENDANTS_NONE;
}
