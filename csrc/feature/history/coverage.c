#include "feature/history/coverage.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/descriptor.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { SMALL_FILE = 256 << 10 };

static int compare_to_item(const void *text, const void *item) {
  return strcmp(text, *(const char *const *)item);
}

bool coverage_hides(const struct coverage *self, const char *path) {
  return self->hidden.count > 0 &&
         bsearch(path, (const void *)self->hidden.items, self->hidden.count, sizeof(const char *), compare_to_item);
}

size_t git_directory_length(const char *path) {
  for (const char *at = path; (at = strstr(at, ".git")); at++) {
    if ((at == path || at[-1] == '/') && (at[4] == '/' || !at[4])) {
      return (size_t)(at - path) + 4;
    }
  }
  return 0;
}

/* As in .gitignore: a slash at the end means a directory, and any other ties the pattern to the top. */
static bool matches(const char *pattern, const char *path, int directory) {
  const char *marker = text_after(pattern, "has:");
  struct stat info;
  if (marker) {
    return directory >= 0 && fstatat(directory, marker, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(info.st_mode);
  }
  char glob[1024];
  size_t length = strlen(pattern);
  bool only_directories = length > 0 && pattern[length - 1] == '/';
  if (length >= sizeof glob || (only_directories && directory < 0)) {
    return false;
  }
  memcpy(glob, pattern, length + 1);
  glob[length - only_directories] = '\0';
  const char *start = glob + (text_after(glob, "./") ? 2 : text_after(glob, "**/") ? 3 : *glob == '/');
  bool anchored = strchr(text_after(glob, "**/") ? start : glob, '/');
  return fnmatch(start, anchored ? path : path_name(path), FNM_PATHNAME) == 0;
}

/* The first entry that does not come before the name, or NULL. */
static const char *tracked_from(const struct index_entries *entries, const char *name) {
  size_t low = 0, high = entries->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    bool before = strcmp(entries->items[middle].name, name) < 0;
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  return low < entries->count ? entries->items[low].name : NULL;
}

static bool is_tracked(const struct coverage *self, struct tracked *tracked, const char *path, bool is_directory) {
  if (!tracked->read && *self->index) {
    cleanup_fd int fd = file_open_regular(self->index, O_RDONLY);
    tracked->entries = git_index_entries(tracked->arena, fd, &(struct strings){(const char *[]){""}, 1});
  }
  tracked->read = true;
  const char *name = text_format(tracked->arena, "%s%s%s", self->prefix, path, is_directory ? "/" : "");
  const char *next = tracked_from(&tracked->entries, name);
  return next && (is_directory ? text_after(next, name) != NULL : text_equal(next, name));
}

bool coverage_excludes(const struct coverage *self, struct tracked *tracked, const char *path, int directory) {
  if (git_directory_length(path) > 0) {
    return false;
  }
  list_each(pattern, &self->exclude) {
    if (matches(*pattern, path, directory)) {
      return !is_tracked(self, tracked, path, directory >= 0);
    }
  }
  return false;
}

/* Half of the store is for the workspace as it is, and half for what it was. Large files leave room for small ones. */
bool coverage_has_room(const struct coverage *self, uint64_t covered, uint64_t size) {
  uint64_t eighth = self->size / 8;
  return !self->size || (size <= eighth && covered + size <= eighth * (size <= SMALL_FILE ? 4 : 3));
}

uint64_t coverage_digest(const struct coverage *self) {
  struct sha256 hash = sha256_start();
  list_each(pattern, &self->exclude) {
    sha256_add(&hash, *pattern, strlen(*pattern) + 1);
  }
  return sha256_finish(&hash);
}
