/* The file tools read and write from in here, so that they see exactly what the shell sees. */
#include "inside/enter.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int report_errno(void) {
  (void)fprintf(stderr, "%d %s\n", errno, errno == EINVAL ? "Not a regular file" : strerror(errno));
  return EXIT_FAILURE;
}

int serve_read(const char *path) {
  cleanup_fd int fd = file_open_regular(path, O_RDONLY);
  return fd >= 0 && descriptor_copy(fd, STDOUT_FILENO) ? EXIT_SUCCESS : report_errno();
}

int serve_write(struct arena *arena, const char *path, const char *length) {
  /* All of it first: a cancelled call must not leave half a file. */
  size_t expected = strtoull(length, NULL, 10);
  struct buffer contents = {.arena = arena, .bytes = arena_alloc(arena, expected + 1), .capacity = expected + 1};
  errno = EPIPE;
  if (!file_read_from(STDIN_FILENO, expected, &contents) || contents.length != expected) {
    return report_errno();
  }
  cleanup_fd int fd = file_open_regular(path, O_WRONLY | O_CREAT);
  if (fd < 0 && errno == ENOENT && directory_create(path_parent(arena, path), 0777)) {
    fd = file_open_regular(path, O_WRONLY | O_CREAT);
  }
  bool written = fd >= 0 && descriptor_write(fd, contents.bytes, expected) && ftruncate(fd, (off_t)expected) == 0;
  return written ? EXIT_SUCCESS : report_errno();
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const struct directory_entry *)a)->name, ((const struct directory_entry *)b)->name);
}

/* Follows no link. An entry that has gone, or a directory that cannot be read, does not fail the rest. */
static bool print_entries(struct arena *arena, const char *directory, const char *prefix, unsigned long depth) {
  struct directory entries = {0};
  if (!directory_list(arena, directory, &entries)) {
    return false;
  }
  if (entries.count > 1) {
    qsort(entries.items, entries.count, sizeof *entries.items, by_name);
  }
  list_each(entry, &entries) {
    const char *path = path_join(arena, directory, entry->name);
    struct stat info;
    if (lstat(path, &info) != 0) {
      continue;
    }
    const char *type = S_ISDIR(info.st_mode) ? "d" : S_ISREG(info.st_mode) ? "f" : S_ISLNK(info.st_mode) ? "l" : "o";
    if (printf("%s %lld %lld %s%s%c", type, (long long)info.st_size, (long long)info.st_mtime, prefix, entry->name, 0) <
        0) {
      return false;
    }
    if (S_ISDIR(info.st_mode) && depth > 1) {
      (void)print_entries(arena, path, text_format(arena, "%s%s/", prefix, entry->name), depth - 1);
    }
  }
  return true;
}

int serve_list(struct arena *arena, const char *path, const char *depth) {
  bool printed = print_entries(arena, path, "", strtoul(depth, NULL, 10)) && fflush(stdout) == 0 && !ferror(stdout);
  return printed ? EXIT_SUCCESS : report_errno();
}
