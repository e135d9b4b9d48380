#include "feature/agent/config/state_file.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE = 32 << 20 };

int state_open_parent(struct arena *arena, int state, const char *name) {
  int directory = openat(state, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  for (const char *slash; directory >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
    cleanup_fd int parent = directory;
    directory = openat(parent, text_slice(arena, name, (size_t)(slash - name)),
                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  }
  return directory;
}

const char *state_read(struct arena *arena, int parent, const char *name) {
  cleanup_fd int fd = openat(parent, path_name(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  struct buffer contents = {.arena = arena};
  struct stat status;
  if (fd < 0) {
    return NULL;
  }
  bool readable = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && file_read_from(fd, LARGEST_FILE, &contents);
  errno = EINVAL;
  return readable && strlen(buffer_text(&contents)) == contents.length ? buffer_text(&contents) : NULL;
}

bool state_write(int parent, const char *name, const char *text, bool durable) {
  static const char draft[] = ".flemma-sandbox-draft";
  cleanup_fd int fd =
      tree_remove_at(parent, draft) ? openat(parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
  return fd >= 0 && descriptor_write(fd, text, strlen(text)) && (!durable || fsync(fd) == 0) &&
         renameat(parent, draft, parent, path_name(name)) == 0;
}
