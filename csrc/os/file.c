#include "os/file.h"

#include "base/path.h"
#include "os/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read_from(int fd, size_t limit, struct buffer *contents) {
  char chunk[16384];
  ssize_t count;
  while ((count = descriptor_read(fd, chunk, sizeof chunk)) > 0) {
    if (contents->length + (size_t)count > limit) {
      errno = EFBIG;
      return false;
    }
    buffer_append(contents, chunk, (size_t)count);
  }
  return count == 0;
}

int file_open_regular(const char *path, int flags) {
  int fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
  struct stat info;
  if (fd >= 0 && fstat(fd, &info) != 0) {
    descriptor_close(&fd);
  } else if (fd >= 0 && !S_ISREG(info.st_mode)) {
    errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
    descriptor_close(&fd);
  }
  return fd;
}

bool file_read(const char *path, size_t limit, struct buffer *contents) {
  cleanup_fd int fd = file_open_regular(path, O_RDONLY);
  return fd >= 0 && file_read_from(fd, limit, contents);
}

bool file_replace(struct arena *arena, const char *path, const char *bytes, size_t length) {
  char *draft = text_format(arena, "%s.XXXXXX", path);
  if (!directory_create(path_parent(arena, path), 0700)) {
    return false;
  }
  cleanup_fd int fd = mkstemp(draft);
  if (fd < 0) {
    return false;
  }
  if (descriptor_write(fd, bytes, length) && rename(draft, path) == 0) {
    return true;
  }
  int error = errno;
  unlink(draft);
  errno = error;
  return false;
}

static bool create_one(const char *path, mode_t mode) {
  struct stat info;
  if (mkdir(path, mode) == 0) {
    return true;
  }
  int error = errno;
  if (error != ENOENT && stat(path, &info) == 0) {
    errno = ENOTDIR;
    return S_ISDIR(info.st_mode);
  }
  errno = error;
  return false;
}

bool directory_create(const char *path, mode_t mode) {
  char partial[PATH_MAX];
  size_t length = strlen(path);
  if (create_one(path, mode)) {
    return true;
  }
  if (errno != ENOENT || length == 0 || length >= sizeof partial) {
    return false;
  }
  memcpy(partial, path, length + 1);
  for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    if (!create_one(partial, mode)) {
      return false;
    }
  }
  return create_one(path, mode);
}

static void close_directory(DIR **stream) {
  int error = errno;
  if (*stream) {
    closedir(*stream);
  }
  errno = error;
}

bool directory_list(struct arena *arena, const char *path, struct directory *entries) {
  __attribute__((cleanup(close_directory))) DIR *stream = opendir(path);
  if (!stream) {
    return false;
  }
  for (;;) {
    errno = 0;
    const struct dirent *entry = readdir(stream);
    if (!entry) {
      return errno == 0;
    }
    if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")) {
      list_push(arena, entries, (struct directory_entry){text_copy(arena, entry->d_name), entry->d_type});
    }
  }
}

/* By descriptor, so that a directory swapped for a link meanwhile leads nowhere. */
static bool remove_at(int parent, const char *name, int depth) {
  enum { DEEPEST = 512 };
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) {
    return true;
  }
  (void)fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW); /* if this was needed, opening says so */
  int fd = depth < DEEPEST ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
  __attribute__((cleanup(close_directory))) DIR *stream = fd < 0 ? NULL : fdopendir(fd);
  if (!stream) {
    descriptor_close(&fd);
    return false;
  }
  for (const struct dirent *entry; (entry = readdir(stream));) {
    if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
        !remove_at(fd, entry->d_name, depth + 1)) {
      return false;
    }
  }
  return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool tree_remove_at(int parent, const char *name) {
  return remove_at(parent, name, 0);
}

bool tree_remove(const char *path) {
  return remove_at(AT_FDCWD, path, 0);
}
