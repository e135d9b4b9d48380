/* Without a process namespace, "everything that the command started" has to be read from /proc. */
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

static bool descends_from(pid_t pid, pid_t ancestor) {
  for (int depth = 0; pid > 1 && depth < DEEPEST_ANCESTRY; depth++) {
    pid = parent_of(pid);
    if (pid == ancestor) {
      return true;
    }
  }
  return false;
}

void signal_descendants(int signal) {
  DIR *processes = opendir("/proc");
  if (!processes) {
    return;
  }
  pid_t self = getpid();
  for (const struct dirent *entry; (entry = readdir(processes));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
    if (descends_from(pid, self)) {
      kill(pid, signal);
    }
  }
  closedir(processes);
}
