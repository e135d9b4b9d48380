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

/* The parent is 0 for one that is gone or not ours to see, and -1 if we lack the means to look. */
static struct process_row read_row(pid_t pid) {
  char text[512];
  struct process_row row = {pid};
  (void)snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
  int fd = open(text, O_RDONLY | O_CLOEXEC);
  if (fd < 0) {
    row.parent = errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -1 : 0;
    return row;
  }
  ssize_t length = read(fd, text, sizeof text - 1);
  close(fd);
  text[length > 0 ? length : 0] = '\0';
  char *rest = strrchr(text, ')'); /* "PID (name) S PARENT GROUP", where the name may hold anything */
  if (rest && strlen(rest) > 4) {
    row.state = rest[2];
    row.parent = (pid_t)strtol(rest + 4, &rest, 10);
    row.group = (pid_t)strtol(rest, NULL, 10);
  }
  return row;
}

/* The ancestor's child that the process is or descends from; or 0; or -1, as above. */
static pid_t branch_of(pid_t pid, pid_t ancestor) {
  for (int depth = 0; pid > 1 && depth < DEEPEST_ANCESTRY; depth++) {
    pid_t parent = read_row(pid).parent;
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

bool process_table_add(struct process_table *table, struct process_row row) {
  if (table->count == table->capacity) {
    struct process_row *items = realloc(table->items, (table->capacity * 2 + 16) * sizeof row);
    if (!items) {
      return false;
    }
    table->items = items;
    table->capacity = table->capacity * 2 + 16;
  }
  table->items[table->count++] = row;
  return true;
}

/* Where a fresh /proc cannot be mounted, it has the host's numbers. */
static bool proc_is_ours(void) {
  char target[32] = "";
  return readlink("/proc/self", target, sizeof target - 1) > 0 && strtol(target, NULL, 10) == getpid();
}

bool list_descendants(struct process_table *table) {
  struct process_table all = {0};
  DIR *processes = proc_is_ours() ? opendir("/proc") : NULL;
  bool whole = processes;
  for (const struct dirent *entry; whole && (entry = readdir(processes));) {
    pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
    struct process_row row = pid > 0 ? read_row(pid) : (struct process_row){0};
    whole = row.parent == 0 || (row.parent > 0 && process_table_add(&all, row));
  }
  if (processes) {
    closedir(processes);
  }
  table->count = 0;
  for (size_t done = 0; whole && done <= table->count; done++) {
    pid_t parent = done == 0 ? getpid() : table->items[done - 1].pid;
    list_each(row, &all) {
      if (row->parent == parent) {
        whole = whole && process_table_add(table, *row);
        row->parent = 0; /* an id that was reused meanwhile could close a circle */
      }
    }
  }
  free(all.items);
  table->count = whole ? table->count : 0;
  return whole;
}
