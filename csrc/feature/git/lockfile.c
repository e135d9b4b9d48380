#include "feature/git/lockfile.h"

#include "os/descriptor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READERS_WAIT_MS = 50 };

static int create(struct spot file) {
  return openat(file.parent, file.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool spot_create(struct spot file, const char *bytes, size_t length, unsigned mode) {
  cleanup_fd int fd = create(file);
  bool whole = fd >= 0 && descriptor_write(fd, bytes, length) && (mode == 0600 || fchmod(fd, (mode_t)mode) == 0);
  if (fd >= 0 && !whole) { /* a part of a copy would read as if a command had removed the rest */
    int error = errno;
    (void)unlinkat(file.parent, file.name, 0);
    errno = error;
  }
  return whole;
}

/* A lease is granted only while nobody else has the file open, and makes whoever opens it wait. */
static bool take_lease(int fd) {
#ifdef F_SETLEASE
  if (fcntl(fd, F_SETSIG, SIGURG) != 0) { /* which is ignored, where SIGIO would end us */
    return false;
  }
  for (int waited = 0; fcntl(fd, F_SETLEASE, F_WRLCK) != 0; waited++) {
    if (errno != EAGAIN || waited == READERS_WAIT_MS) {
      return false;
    }
    usleep(1000);
  }
  return true;
#else
  (void)fd;
  return false;
#endif
}

/* Renaming over the file would lift its mount in every sandbox, at a moment of the command's choosing. One write
 * covers all of the old text, so that the file is valid even if we are killed before it is cut. */
static bool write_in_place(struct arena *arena, struct spot file, const char *text) {
  cleanup_fd int fd = openat(file.parent, file.name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  struct stat info;
  if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink != 1 || !take_lease(fd)) {
    return false;
  }
  struct buffer padded = {.arena = arena};
  buffer_add(&padded, text);
  while (padded.length < (size_t)info.st_size && padded.length < LARGEST_CONFIG) {
    buffer_add(&padded, "\n");
  }
  return descriptor_write(fd, padded.bytes, padded.length) && ftruncate(fd, (off_t)strlen(text)) == 0 && fsync(fd) == 0;
}

bool lockfile_replace(struct arena *arena, struct spot file, const struct buffer *before, const char *after,
                      bool in_place) {
  struct spot lock = {file.parent, text_format(arena, "%s.lock", file.name)};
  cleanup_fd int fd = create(lock);
  if (fd < 0) {
    return false;
  }
  struct buffer now = {.arena = arena};
  bool ready = spot_read(file, FORM_FILE, LARGEST_CONFIG, &now);
  if (ready && !buffers_equal(&now, before)) {
    errno = ESTALE;
    ready = false;
  }
  /* A write in place can be cut short. The lock then takes the file's place, or after a power cut still has the text.
   */
  ready = ready && descriptor_write(fd, after, strlen(after)) && fchmod(fd, (mode_t)spot_look(file).mode) == 0 &&
          (!in_place || fsync(fd) == 0);
  bool written = ready && in_place && write_in_place(arena, file, after);
  if (ready && !written && renameat(lock.parent, lock.name, file.parent, file.name) == 0) {
    return true;
  }
  int error = errno;
  (void)unlinkat(lock.parent, lock.name, 0); /* if it stays, git names it */
  errno = error;
  return written;
}
