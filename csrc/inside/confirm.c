/* A backend that exits 0 has proved nothing: some run the command unrestricted when they cannot do better. */
#include "inside/enter.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool write_is_refused(const char *directory) {
#ifdef O_TMPFILE
  /* A real write, of a file with no name, so that nothing is left behind if it succeeds. */
  int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
  if (fd >= 0) {
    close(fd);
  }
  return fd < 0 && (errno == EROFS || errno == EACCES || errno == ENOENT);
#else
  return access(directory, W_OK) != 0;
#endif
}

static bool is_closed(const char *path) {
  return access(path, W_OK) != 0;
}

static bool is_open(const char *path) {
  struct statvfs mount;
  return statvfs(path, &mount) == 0 && !(mount.f_flag & ST_RDONLY);
}

/* What cannot even be looked at cannot be written either. */
static bool is_read_only(const char *path) {
  return !is_open(path);
}

static bool is_masked(const char *path) {
  return access(path, R_OK) != 0 && access(path, W_OK) != 0 && access(path, X_OK) != 0;
}

static bool differs(const char *namespace, const char *outside) {
  struct stat info;
  return stat(namespace, &info) == 0 && info.st_ino != strtoull(outside, NULL, 10);
}

/* The supervisor could see this file, so its absence shows other mounts too. It shows nothing about the network. */
static bool has_own_mounts(const char *outside) {
  return access("/proc/self/ns/mnt", F_OK) != 0 || differs("/proc/self/ns/mnt", outside);
}

static bool has_own_network(const char *outside) {
  return differs("/proc/self/ns/net", outside);
}

/* No limit reads as "max", as -1, or as more than any machine has. */
static bool is_limited(const char *controller) {
  static const struct {
    const char *controller, *file;
  } files[] = {
      {"memory", "/sys/fs/cgroup/memory.max"}, {"memory", "/sys/fs/cgroup/memory/memory.limit_in_bytes"},
      {"pids", "/sys/fs/cgroup/pids.max"},     {"pids", "/sys/fs/cgroup/pids/pids.max"},
      {"cpu", "/sys/fs/cgroup/cpu.max"},       {"cpu", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"},
  };
  for (size_t i = 0; i < COUNT_OF(files); i++) {
    char text[64] = "";
    cleanup_fd int fd = text_equal(files[i].controller, controller) ? open(files[i].file, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && descriptor_read(fd, text, sizeof text - 1) > 0) {
      long long limit = strtoll(text, NULL, 10);
      return limit > 0 && limit < 1LL << 60;
    }
  }
  return false;
}

void confirm_confinement(const struct options *options) {
  const struct {
    const struct strings *subjects;
    bool (*holds)(const char *subject);
    const char *complaint;
  } checks[] = {
      {&options->refused, write_is_refused, "a write to %s was not refused"},
      {&options->outside_mounts, has_own_mounts, "it has the host's mounts (%s)"},
      {&options->outside_network, has_own_network, "it has the host's network (%s), or no /proc to tell by"},
      {&options->closed, is_closed, "%s is writable"},
      {&options->read_only, is_read_only, "%s is not read-only"},
      {&options->masked, is_masked, "%s is not hidden"},
      {&options->limited, is_limited, "no cgroup holds its %s"},
      {&options->open, is_open, "%s is not writable as it should be"},
  };
  for (size_t i = 0; i < COUNT_OF(checks); i++) {
    list_each(subject, checks[i].subjects) {
      char complaint[1024];
      if (!checks[i].holds(*subject) && snprintf(complaint, sizeof complaint, checks[i].complaint, *subject) > 0) {
        errno = 0;
        refuse("the backend did not confine the command: %s", complaint);
      }
    }
  }
}
