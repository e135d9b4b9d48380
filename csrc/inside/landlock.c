/* The Landlock backend's rules about files, signals and abstract sockets. */
#include "inside/enter.h"

#include "os/descriptor.h"
#include "os/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  READ = LANDLOCK_FS_EXECUTE | LANDLOCK_FS_READ_FILE,
  /* No command needs to make a device, and root could make one that reaches the disk. */
  WRITE = LANDLOCK_FS_ALL & ~(READ | LANDLOCK_FS_READ_DIR | LANDLOCK_FS_RESOLVE_UNIX | LANDLOCK_FS_MAKE_DEVICES),
};

static const char *const right_names[] = {"read", "list", "write", "connect", "all", NULL};
static const uint64_t rights[] = {READ, LANDLOCK_FS_READ_DIR, WRITE, LANDLOCK_FS_RESOLVE_UNIX,
                                  READ | LANDLOCK_FS_READ_DIR | WRITE};

/* So that /dev/stdout and /dev/fd/N can be opened, for what the descriptor itself may do, when that is a file outside.
 */
static void allow_reopening(int ruleset, int fd, uint64_t handled) {
  struct stat info;
  if (fstat(fd, &info) == 0 && (S_ISREG(info.st_mode) || S_ISFIFO(info.st_mode))) {
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    uint64_t granted = (mode == O_WRONLY ? 0 : LANDLOCK_FS_READ_FILE) |
                       (mode == O_RDONLY ? 0 : LANDLOCK_FS_WRITE_FILE | LANDLOCK_FS_TRUNCATE);
    (void)landlock_allow_descriptor(ruleset, fd, handled & granted); /* a pipe with no name needs no rule */
  }
}

void restrict_files(const struct options *options) {
  int abi = (int)strtol(options->landlock.items[0], NULL, 10);
  struct landlock_handled handled = {.files = landlock_known_rights(abi)};
  if (abi >= LANDLOCK_ABI_SCOPES) {
    /* Abstract sockets belong to the network, and go with it under the other backends too. */
    handled.scopes =
        LANDLOCK_SCOPE_SIGNALS | (strings_contain(&options->deny, "network") ? LANDLOCK_SCOPE_ABSTRACT_SOCKETS : 0);
  }
  cleanup_fd int ruleset = landlock_ruleset(handled);
  if (ruleset < 0) {
    refuse("cannot use Landlock");
  }
  for (size_t i = 0; i < options->allow.count; i += 2) {
    int right = text_index(right_names, options->allow.items[i]);
    const char *path = options->allow.items[i + 1];
    /* What has gone since the Plan, is closed to us anyway, or has become a link, stays closed. */
    if (right >= 0 && !landlock_allow(ruleset, path, rights[right] & handled.files) && errno != ENOENT &&
        errno != EACCES && errno != ELOOP && errno != ENOTDIR && errno != ESTALE && errno != ENOTCONN) {
      refuse("cannot allow %s", path);
    }
  }
  allow_reopening(ruleset, STDIN_FILENO, handled.files);
  allow_reopening(ruleset, STDOUT_FILENO, handled.files);
  for (size_t i = 0; inheritance_descriptor(i) >= 0; i++) {
    allow_reopening(ruleset, inheritance_descriptor(i), handled.files);
  }
  if (!landlock_enforce(ruleset)) {
    refuse("cannot apply Landlock");
  }
}
