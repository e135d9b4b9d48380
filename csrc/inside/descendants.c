/* Without a process namespace of its own, "everything that the command started" has to be read from /proc. */
#include "inside/enter.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_ANCESTRY = 4096 };

static pid_t parent_of(pid_t pid) {
  char text[512];
  (void)snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) {
    return 0;
  }
  ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[length > 0 ? length : 0] = '\0';
  const char *name_end = strrchr(text, ')'); /* "PID (name) S PARENT", where the name may hold anything */
  return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

/* The ancestor's child that the process is or descends from; or 0. */
static pid_t branch_of(pid_t pid, pid_t ancestor) {
  for (int depth = 0; pid > 1 && depth < DEEPEST_ANCESTRY; depth++) {
    pid_t parent = parent_of(pid);
    if (parent == ancestor) {
      return pid;
    }
    pid = parent;
  }
  return 0;
}

bool signal_descendants(int signal, const pid_t *spared) {
  DIR *processes = opendir("/proc");
  if (!processes) {
    return false;
  }
  bool any = false;
  pid_t self = getpid();
  for (const struct dirent *entry; (entry = readdir(processes));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10), branch = branch_of(pid, self);
    for (const pid_t *other = spared; other && *other; other++) {
      branch = branch == *other ? 0 : branch;
    }
    if (branch) {
      kill(pid, signal);
      any = true;
    }
  }
  closedir(processes);
  return any;
}
