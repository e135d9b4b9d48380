/* A machine in memory, for parsers that follow the paths that they read. The linker sends our ways to files, accounts
 * and programs here (see targets.cmake), so no input leads to a real one. */
#pragma once

#include "fuzz.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "request/request.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOME "/home/u"
#define PROJECT HOME "/p"
#define PROGRAM "/usr/bin/flemma-sandbox"
#define OUTPUT "what any program prints"

static const char *const pretend_tree[] = {PROGRAM,
                                           "/dev/dri/card0",
                                           "/usr/share/lmod/lmod/libexec/lmod",
                                           HOME "/.ssh/conf.d/a",
                                           PROJECT "/.env",
                                           PROJECT "/.git/HEAD",
                                           PROJECT "/.git/hooks/a",
                                           PROJECT "/.git/objects/a",
                                           PROJECT "/a/b/[c].pem"};

/* The files of the tree are empty; this one more holds the input. */
static struct {
  const char *path, *bytes;
  size_t size;
} planted;

static inline void plant(const char *path, const char *bytes, size_t size) {
  planted.path = path, planted.bytes = bytes, planted.size = size;
}

static inline const char *pretend_file(size_t index) {
  return index < COUNT_OF(pretend_tree) ? pretend_tree[index] : index == COUNT_OF(pretend_tree) ? planted.path : NULL;
}

static inline mode_t pretend_type(const char *path) {
  for (size_t i = 0; *path == '/' && pretend_file(i); i++) {
    if (path_contains(path, pretend_file(i))) {
      return text_equal(path, pretend_file(i)) ? S_IFREG : S_IFDIR;
    }
  }
  errno = ENOENT;
  return 0;
}

/* Each stands in for the function of its name, and has to have its type. */
#define WRAP(name) __typeof__(name) pretend_##name __asm__("__wrap_" #name)

WRAP(lstat);
int pretend_lstat(const char *path, struct stat *info) {
  *info = (struct stat){.st_mode = pretend_type(path) | 0755};
  return info->st_mode & S_IFMT ? 0 : -1;
}

WRAP(access);
int pretend_access(const char *path, int mode) {
  (void)mode;
  return pretend_type(path) ? 0 : -1;
}

WRAP(geteuid);
uid_t pretend_geteuid(void) {
  return 1000;
}

WRAP(getpwuid);
struct passwd *pretend_getpwuid(uid_t id) {
  static struct passwd user = {"u", "x", 1000, 1000, "", HOME, "/bin/sh"};
  (void)id;
  return &user;
}

WRAP(getpwnam);
struct passwd *pretend_getpwnam(const char *name) {
  return text_equal(name, "u") ? pretend_getpwuid(1000) : NULL;
}

WRAP(getgrgid);
struct group *pretend_getgrgid(gid_t id) {
  (void)id;
  return NULL;
}

WRAP(file_read);
bool pretend_file_read(const char *path, size_t limit, struct buffer *contents) {
  size_t size = text_equal(path, planted.path) ? planted.size : 0;
  errno = EFBIG;
  if (size > limit || pretend_type(path) != S_IFREG) {
    return false;
  }
  buffer_append(contents, planted.bytes, size);
  return true;
}

WRAP(file_open_regular);
int pretend_file_open_regular(const char *path, int flags) {
  (void)flags;
  int fd = pretend_type(path) == S_IFREG ? memfd_create("file", 0) : -1;
  require(fd < 0 || !text_equal(path, planted.path) ||
          (descriptor_write(fd, planted.bytes, planted.size) && lseek(fd, 0, SEEK_SET) == 0));
  return fd;
}

WRAP(file_replace);
bool pretend_file_replace(struct arena *arena, const char *path, const char *bytes, size_t length) {
  if (!strstr(path, "/env-files/")) { /* every Plan writes that record, which must not take the input's place */
    plant(text_copy(arena, path), text_slice(arena, bytes, length), length);
  }
  return true;
}

WRAP(directory_list);
bool pretend_directory_list(struct arena *arena, const char *path, struct directory *entries) {
  struct strings names = {0};
  for (size_t i = 0; pretend_type(path) == S_IFDIR && pretend_file(i); i++) {
    const char *rest = path_contains(path, pretend_file(i)) ? pretend_file(i) + strlen(path) + (path[1] != '\0') : "";
    const char *name = text_slice(arena, rest, strcspn(rest, "/"));
    if (*name && !strings_contain(&names, name)) {
      list_push(arena, &names, name);
      list_push(arena, entries, (struct directory_entry){name, strchr(rest, '/') ? DT_DIR : DT_REG});
    }
  }
  errno = ENOENT;
  return names.count > 0;
}

WRAP(process_capture);
int pretend_process_capture(const char *const *argv, const char *const *environment, int timeout_ms,
                            struct buffer *output, struct failure *why) {
  (void)argv, (void)environment, (void)timeout_ms, (void)why;
  buffer_append(output, planted.bytes, text_equal(planted.path, OUTPUT) ? planted.size : 0);
  return 0;
}

/* The same variables wherever it runs, so that a finding can be repeated. */
int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerInitialize(int *count, char ***words) {
  (void)count, (void)words;
  require(clearenv() == 0 && setenv("HOME", HOME, 1) == 0 && setenv("PATH", "/usr/bin", 1) == 0);
  return 0;
}

/* The Plan for one setting on top of a profile; NULL if either is refused. */
static inline struct plan *pretend_plan(struct arena *arena, const char *profile, enum key_id key,
                                        const struct value *value) {
  struct layer *layer = layer_new(arena, "fuzz", false);
  struct layers layers = {0};
  list_push(arena, &layers, layer);
  struct request request;
  struct failure why;
  require(layer_assign(arena, layer, schema[KEY_PROFILE].name, value_string(arena, profile), NULL, &why));
  bool resolved = layer_assign(arena, layer, schema[key].name, value, NULL, &why) &&
                  request_resolve(&request, host_new(arena, PROJECT, PROGRAM), &layers, NULL, &why);
  return resolved && request_plan(&request, &why) ? plan_amend(request.plan) : NULL;
}
