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
#include <time.h>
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
  enum { LEASE_WAIT_MS = 50 }; /* another sandbox holds a lease for the moment in which it writes git's config */
  int fd = -1;
  for (int waited = 0; (fd = open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666)) < 0 && errno == EWOULDBLOCK &&
                       waited < LEASE_WAIT_MS;
       waited++) {
    usleep(1000);
  }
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

const char *file_text(struct arena *arena, const char *path, size_t limit, const char *otherwise) {
  struct buffer contents = {.arena = arena};
  return file_read(path, limit, &contents) ? buffer_text(&contents) : otherwise;
}

bool file_put(const char *path, const char *text) {
  cleanup_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
  return fd >= 0 && descriptor_write(fd, text, strlen(text));
}

bool file_publish(struct arena *arena, const char *path, const char *bytes, size_t length, mode_t mode) {
  char *draft = text_format(arena, "%s.XXXXXX", path);
  cleanup_fd int fd = mkstemp(draft);
  if (fd < 0) {
    return false;
  }
  if ((mode == 0600 || fchmod(fd, mode) == 0) && descriptor_write(fd, bytes, length) && rename(draft, path) == 0) {
    return true;
  }
  int error = errno;
  unlink(draft);
  errno = error;
  return false;
}

bool file_replace(struct arena *arena, const char *path, const char *bytes, size_t length) {
  return directory_create(path_parent(arena, path), 0700) && file_publish(arena, path, bytes, length, 0600);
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

static DIR *open_directory(int parent, const char *name, int flags) {
  int fd = openat(parent, name, flags | O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *stream = fd < 0 ? NULL : fdopendir(fd);
  if (!stream) {
    descriptor_close(&fd);
  }
  return stream;
}

/* Closes the stream, which may be NULL. */
static bool list(struct arena *arena, DIR *opened, struct directory *entries) {
  __attribute__((cleanup(close_directory))) DIR *stream = opened;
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

bool directory_list(struct arena *arena, const char *path, struct directory *entries) {
  return list(arena, opendir(path), entries);
}

bool directory_list_at(struct arena *arena, int fd, struct directory *entries) {
  return list(arena, open_directory(fd, ".", 0), entries);
}

struct strings directory_paths(struct arena *arena, const char *path, const char *prefix, const char *suffix) {
  struct directory entries = {0};
  struct strings paths = {0};
  (void)directory_list(arena, path, &entries);
  list_each(entry, &entries) {
    if (text_after(entry->name, prefix) && text_ends_with(entry->name, suffix)) {
      list_push(arena, &paths, path_join(arena, path, entry->name));
    }
  }
  strings_sort(&paths);
  return paths;
}

/* By descriptor, so that a directory swapped for a link meanwhile leads nowhere. */
static bool remove_at(int parent, const char *name, int depth) {
  enum { DEEPEST = 512 };
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) {
    return true;
  }
  (void)fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW); /* if this was needed, opening says so */
  __attribute__((cleanup(close_directory))) DIR *stream =
      depth < DEEPEST ? open_directory(parent, name, O_NOFOLLOW) : NULL;
  if (!stream) {
    return false;
  }
  for (const struct dirent *entry; (entry = readdir(stream));) {
    if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..") &&
        !remove_at(dirfd(stream), entry->d_name, depth + 1)) {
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

long long file_clock(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_REALTIME_COARSE, &now); /* 0 puts more in doubt, not less */
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
