#include "sandbox/mend/linux/occupants.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_THREADS = 128, TEXT_SIZE = 4096 };

int occupants_open(int root) {
  struct stat theirs, ours;
  int proc = openat(root, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (proc < 0 || fstat(proc, &theirs) != 0 || stat("/proc", &ours) != 0 || theirs.st_dev == ours.st_dev) {
    descriptor_close(&proc);
  }
  return proc;
}

static struct strings numbers_in(struct arena *arena, int parent, const char *path) {
  cleanup_fd int directory = parent < 0 ? -1 : openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct directory entries = {0};
  struct strings numbers = {0};
  (void)(directory >= 0 && directory_list_at(arena, directory, &entries)); /* it has ended, or is one of enter's */
  list_each(entry, &entries) {
    if (isdigit((unsigned char)*entry->name)) {
      list_push(arena, &numbers, entry->name);
    }
  }
  return numbers;
}

static bool read_text(int parent, const char *path, char text[TEXT_SIZE]) {
  cleanup_fd int fd = openat(parent, path, O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? -1 : read(fd, text, TEXT_SIZE - 1);
  text[length < 0 ? 0 : length] = '\0';
  return length > 0;
}

static unsigned long long number_after(const char *text, const char *label, int base) {
  const char *found = strstr(text, label);
  return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

/* Or a count that falls, as a process ends, could make up for another that rises. */
static unsigned long long scatter(unsigned long long number) {
  number = (number ^ number >> 32) * 0x9e3779b97f4a7c15ULL;
  return (number ^ number >> 29) * 0xbf58476d1ce4e5b9ULL;
}

/* Changes each time that one of its threads has run. Returns 0 while one does, or if there are too many to tell. */
static unsigned long long turns_of(struct arena *arena, int proc, const char *id, size_t *threads) {
  const char *tasks = path_join(arena, id, "task");
  struct strings names = numbers_in(arena, proc, tasks);
  unsigned long long sum = 0;
  char text[TEXT_SIZE];
  *threads += names.count;
  list_each(name, &names) {
    if (*threads > MOST_THREADS || !read_text(proc, text_format(arena, "%s/%s/status", tasks, *name), text) ||
        strstr(text, "\nState:\tR") || strstr(text, "\nState:\tD") || !strstr(text, "\nnonvoluntary_ctxt")) {
      return 0;
    }
    sum += scatter((strtoull(*name, NULL, 10) << 32) + number_after(text, "\nvoluntary_ctxt_switches:", 10) +
                   number_after(text, "\nnonvoluntary_ctxt_switches:", 10));
  }
  return sum;
}

/* A parent takes over the count of each child that it reaps. Where that count is closed to us, as enter's is, running
 * at all has to stand for writing. */
static struct activity add_up(struct arena *scratch, int proc) {
  struct strings ids = numbers_in(scratch, proc, ".");
  struct activity sum = {ids.count > 0, ids.count > 0};
  size_t threads = 0;
  char text[TEXT_SIZE];
  list_each(id, &ids) {
    bool counts = read_text(proc, path_join(scratch, *id, "io"), text);
    unsigned long long turns = sum.running || !counts ? turns_of(scratch, proc, *id, &threads) : 0;
    sum.running = sum.running && turns ? sum.running + turns : 0;
    if (sum.writing) {
      sum.writing = counts ? sum.writing + number_after(text, "syscw:", 10) : turns ? sum.writing + turns : 0;
    }
  }
  return sum;
}

/* A process that ends as we count leaves the sum unknown, since its parent may have been counted already. */
struct activity occupants_activity(struct arena *scratch, int proc) {
  struct activity sum = add_up(scratch, proc);
  return sum.writing ? sum : add_up(scratch, proc);
}

static bool reaches(int fd, const struct quarry *quarry) {
  struct stat info;
  struct statvfs system;
  return fd >= 0 && fstat(fd, &info) == 0 && info.st_dev == quarry->file->st_dev &&
         (S_ISDIR(quarry->file->st_mode) || info.st_ino == quarry->file->st_ino) &&
         (quarry->secret || (fstatvfs(fd, &system) == 0 && !(system.f_flag & ST_RDONLY)));
}

/* The name is compared first, since looking at a file on a dead server would hang us. */
static bool leads_past(int process, const char *link, const struct quarry *quarry) {
  char path[PATH_MAX];
  ssize_t length = readlinkat(process, link, path, sizeof path - 1);
  path[length < 0 ? 0 : length] = '\0';
  cleanup_fd int fd = length > 0 && path_contains(quarry->path, path) ? openat(process, link, O_PATH | O_CLOEXEC) : -1;
  return reaches(fd, quarry);
}

static bool stop_process(int process) {
  return syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0) == 0;
}

static bool holds(struct arena *arena, int process, const struct quarry *quarry, struct holders *holders) {
  struct strings descriptors = numbers_in(arena, process, "fd");
  bool found = S_ISDIR(quarry->file->st_mode) && leads_past(process, "cwd", quarry);
  char text[TEXT_SIZE];
  list_each(fd, &descriptors) {
    if (leads_past(process, path_join(arena, "fd", *fd), quarry)) {
      found = true;
      bool writing =
          read_text(process, path_join(arena, "fdinfo", *fd), text) && number_after(text, "flags:", 8) & O_ACCMODE;
      holders->writing |= writing;
      holders->written |= writing && number_after(text, "pos:", 10) > 0;
    }
  }
  return found;
}

struct holders occupants_holding(struct arena *scratch, int proc, const struct quarry *quarry, bool stop) {
  struct strings ids = numbers_in(scratch, proc, ".");
  struct holders holders = {0};
  list_each(id, &ids) {
    cleanup_fd int process = openat(proc, *id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    holders.any |= process >= 0 && holds(scratch, process, quarry, &holders) && (!stop || stop_process(process));
  }
  return holders;
}

static bool sees(struct arena *arena, int process, const struct quarry *quarry) {
  cleanup_fd int fd = openat(process, text_format(arena, "root%s", quarry->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
  return reaches(fd, quarry);
}

static bool has_capabilities(int process) {
  char text[TEXT_SIZE];
  return read_text(process, "status", text) && number_after(text, "\nCapPrm:", 16) != 0;
}

struct nesting occupants_cover_nested(struct arena *scratch, int proc, int namespace, const struct quarry *quarry,
                                      const struct mount_orders *orders) {
  struct strings ids = numbers_in(scratch, proc, ".");
  struct nesting nesting = {0};
  for (int mounting = 0; mounting <= nesting.exposed; mounting++) { /* after a mount, none would seem to see it */
    list_each(id, &ids) {
      cleanup_fd int process = openat(proc, *id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      cleanup_fd int own = process < 0 ? -1 : openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC);
      if (own < 0 || descriptors_same_file(own, namespace) || !sees(scratch, process, quarry)) {
        continue;
      }
      nesting.exposed = true;
      bool safe = mounting ? remount(own, orders, NULL, &(struct failure){0}) || !sees(scratch, process, quarry)
                           : !has_capabilities(process);
      nesting.stopped |= !safe && stop_process(process);
    }
  }
  return nesting;
}
