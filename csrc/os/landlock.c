#include "os/landlock.h"

#include "os/descriptor.h"

#include <errno.h>

uint64_t landlock_known_rights(int abi) {
  return (LANDLOCK_FS_REFER - 1) | (abi >= LANDLOCK_ABI_REFER ? LANDLOCK_FS_REFER : 0) |
         (abi >= LANDLOCK_ABI_TRUNCATE ? LANDLOCK_FS_TRUNCATE : 0) |
         (abi >= LANDLOCK_ABI_IOCTL ? LANDLOCK_FS_IOCTL_DEV : 0) |
         (abi >= LANDLOCK_ABI_SOCKETS ? LANDLOCK_FS_RESOLVE_UNIX : 0);
}

#ifdef __linux__
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum { OPENAT2 = 437, NO_SYMLINKS = 4 };
enum {
  FILE_RIGHTS = LANDLOCK_FS_EXECUTE | LANDLOCK_FS_WRITE_FILE | LANDLOCK_FS_READ_FILE | LANDLOCK_FS_TRUNCATE |
                LANDLOCK_FS_IOCTL_DEV | LANDLOCK_FS_RESOLVE_UNIX
};

int landlock_abi(void) {
  long abi = syscall(CREATE_RULESET, NULL, (size_t)0, ASK_VERSION);
  return abi < 0 ? 0 : (int)abi;
}

int landlock_ruleset(struct landlock_handled handled) {
  return (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);
}

bool landlock_allow_descriptor(int ruleset, int fd, uint64_t rights) {
  struct stat info = {0};
  if (rights & ~(uint64_t)FILE_RIGHTS && fstat(fd, &info) != 0) { /* the others hold for either kind */
    return false;
  }
  struct __attribute__((packed)) {
    uint64_t rights;
    int32_t fd;
  } rule = {S_ISDIR(info.st_mode) ? rights : rights & FILE_RIGHTS, fd};
  return rule.rights == 0 || syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_allow(int ruleset, const char *path, uint64_t rights) {
  struct {
    uint64_t flags, mode, resolve;
  } how = {O_PATH | O_CLOEXEC, 0, NO_SYMLINKS};
  cleanup_fd int fd = (int)syscall(OPENAT2, AT_FDCWD, path, &how, sizeof how);
  if (fd < 0 && errno == ENOSYS) { /* filtered out by a sandbox around us */
    fd = open(path, O_PATH | O_CLOEXEC | O_NOFOLLOW);
  }
  return fd >= 0 && landlock_allow_descriptor(ruleset, fd, rights);
}

bool landlock_enforce(int ruleset) {
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(RESTRICT_SELF, ruleset, 0) == 0;
}

#else

int landlock_abi(void) {
  return 0;
}

int landlock_ruleset(struct landlock_handled handled) {
  (void)handled;
  errno = ENOSYS;
  return -1;
}

bool landlock_allow(int ruleset, const char *path, uint64_t rights) {
  (void)ruleset, (void)path, (void)rights;
  errno = ENOSYS;
  return false;
}

bool landlock_allow_descriptor(int ruleset, int fd, uint64_t rights) {
  (void)fd;
  return landlock_allow(ruleset, "", rights);
}

bool landlock_enforce(int ruleset) {
  (void)ruleset;
  errno = ENOSYS;
  return false;
}

#endif
