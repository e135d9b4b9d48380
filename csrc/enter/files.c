/* The file tools read and write from in here, so that they see exactly what the shell sees. */
#include "enter/enter.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/path.h"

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
