#include "tree/system.h"

#include <errno.h>

#ifdef __linux__

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char opaque_attribute[] = "user.overlay.opaque";

bool directory_is_opaque(int fd) {
  char value = 0;
  return fgetxattr(fd, opaque_attribute, &value, 1) == 1 && value == 'y';
}

bool directory_set_opaque(int fd, bool opaque) {
  return (opaque ? fsetxattr(fd, opaque_attribute, "y", 1, 0) : fremovexattr(fd, opaque_attribute)) == 0;
}

bool whiteout_create(int parent, const char *name) {
  return mknodat(parent, name, S_IFCHR, 0) == 0;
}

bool names_exchange(int first_parent, const char *first, int second_parent, const char *second) {
  return renameat2(first_parent, first, second_parent, second, RENAME_EXCHANGE) == 0;
}

bool file_system_sync(int fd) {
  return syncfs(fd) == 0;
}

int memory_file(void) {
  return memfd_create("flemma-sandbox", MFD_CLOEXEC);
}

#else

static bool unsupported(void) {
  errno = ENOTSUP;
  return false;
}

bool directory_is_opaque(int fd) {
  (void)fd;
  return unsupported();
}

bool directory_set_opaque(int fd, bool opaque) {
  (void)fd, (void)opaque;
  return unsupported();
}

bool whiteout_create(int parent, const char *name) {
  (void)parent, (void)name;
  return unsupported();
}

bool names_exchange(int first_parent, const char *first, int second_parent, const char *second) {
  (void)first_parent, (void)first, (void)second_parent, (void)second;
  return unsupported();
}

bool file_system_sync(int fd) {
  (void)fd;
  return unsupported();
}

int memory_file(void) {
  unsupported();
  return -1;
}

#endif
