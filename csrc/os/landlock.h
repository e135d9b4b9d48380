/* The kernel's Landlock interface, which distributions' headers lag years behind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The ABI that brought each ability. */
enum {
  LANDLOCK_ABI_REFER = 2,
  LANDLOCK_ABI_TRUNCATE = 3,

  LANDLOCK_ABI_IOCTL = 5,
  LANDLOCK_ABI_SCOPES = 6,
  LANDLOCK_ABI_SOCKETS = 9,
};

enum {
  LANDLOCK_FS_EXECUTE = 1 << 0,
  LANDLOCK_FS_WRITE_FILE = 1 << 1,
  LANDLOCK_FS_READ_FILE = 1 << 2,
  LANDLOCK_FS_READ_DIR = 1 << 3,
  LANDLOCK_FS_MAKE_DEVICES = 1 << 6 | 1 << 11,
  LANDLOCK_FS_REFER = 1 << 13,
  LANDLOCK_FS_TRUNCATE = 1 << 14,
  LANDLOCK_FS_IOCTL_DEV = 1 << 15,
  LANDLOCK_FS_RESOLVE_UNIX = 1 << 16,
  LANDLOCK_FS_ALL = (1 << 17) - 1,
  LANDLOCK_SCOPE_ABSTRACT_SOCKETS = 1 << 0,
  LANDLOCK_SCOPE_SIGNALS = 1 << 1,
};

struct landlock_handled {
  uint64_t files, network, scopes;
};

/* 0 when there is none. */
int landlock_abi(void);
/* The rights to files that this ABI has. */
uint64_t landlock_known_rights(int abi);
/* These leave the cause of a failure in errno. */
int landlock_ruleset(struct landlock_handled handled);
/* Follows no link anywhere in the path. A file gets those of the rights that apply to files. */
bool landlock_allow(int ruleset, const char *path, uint64_t rights);
bool landlock_allow_descriptor(int ruleset, int fd, uint64_t rights);
bool landlock_enforce(int ruleset);
