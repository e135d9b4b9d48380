#include "feature/aside/baseline.h"

#include "base/path.h"
#include "feature/aside/store.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRIES = 2000, MOST_BYTES = 4 << 20, DEEPEST = 32 }; /* for one subject */

struct taking {
  struct baseline *baseline;
  const struct subject *subject;
  long long before;
  size_t entries, bytes;
};

long long changed_at(struct spot spot) {
  struct stat info;
  return fstatat(spot.parent, spot.name, &info, AT_SYMLINK_NOFOLLOW) == 0
             ? info.st_ctim.tv_sec * 1000000000LL + info.st_ctim.tv_nsec
             : 0;
}

struct spot spot_at(const char *path) {
  return (struct spot){STDIN_FILENO, path}; /* an absolute name makes no use of the descriptor */
}

#define find(list, path, length) lookup_part(baseline->arena, &baseline->lookups.list, &baseline->list, path, length)

const char *baseline_root(const struct baseline *baseline, const char *path) {
  for (size_t length = strlen(path); length > 0; length--) {
    if (length > 1 && path[length] && path[length] != '/') {
      continue;
    }
    const char **open = find(writable, path, length);
    if (open || find(closed, path, length)) {
      return open ? *open : NULL;
    }
  }
  return NULL;
}

bool baseline_has_boundary(const struct baseline *baseline, const char *path) {
  return find(writable, path, strlen(path)) || find(closed, path, strlen(path));
}

struct subject *baseline_subject(const struct baseline *baseline, const char *path) {
  return find(subjects, path, strlen(path));
}

const struct original *baseline_original(const struct baseline *baseline, const char *path) {
  return find(originals, path, strlen(path));
}

void baseline_set(struct baseline *baseline, struct original original) {
  struct original *earlier = (struct original *)baseline_original(baseline, original.path);
  original.path = text_copy(baseline->arena, original.path);
  original.bytes = original.bytes ? text_slice(baseline->arena, original.bytes, original.length) : NULL;
  if (earlier) {
    *earlier = original;
  } else {
    list_push(baseline->arena, &baseline->originals, original);
  }
  baseline->unsaved = true;
}

bool is_inert_name(const struct subject *subject, const char *name) {
  return subject->content == CONTENT_HOOKS && (text_ends_with(name, ".sample") || text_after(name, INERT_PREFIX));
}

static void take(struct taking *self, struct spot spot, const char *path, int depth) {
  struct arena *arena = self->baseline->arena;
  struct version version = spot_look(spot);
  if (version.form == FORM_ABSENT || version.form == FORM_UNKNOWN ||
      (self->before && !is_directory(&version) && version.changed >= self->before)) {
    return;
  }
  struct original original = {path, version.form, version.mode, version.stamp};
  struct buffer contents = {.arena = arena};
  if (has_content(&version) && version.size <= LARGEST_KEPT && self->bytes < MOST_BYTES &&
      spot_read(spot, version.form, LARGEST_KEPT, &contents)) {
    original.bytes = buffer_text(&contents);
    self->bytes += original.length = contents.length;
  }
  bool descends = is_directory(&version) && self->subject->content <= CONTENT_HOOKS;
  cleanup_fd int directory = descends && depth < DEEPEST ? spot_open_directory(spot) : -1;
  struct directory entries = {0};
  bool listed = directory >= 0 && directory_list_at(arena, directory, &entries) &&
                (self->entries += entries.count) <= MOST_ENTRIES;
  original.stamp = descends && !listed ? UNLISTED : original.stamp;
  baseline_set(self->baseline, original);
  for (size_t i = 0; listed && i < entries.count; i++) {
    const char *name = entries.items[i].name;
    if (!is_inert_name(self->subject, name)) {
      take(self, (struct spot){directory, name}, path_join(arena, path, name), depth + 1);
    }
  }
}

void baseline_take(struct baseline *baseline, const struct subject *subject, struct spot spot, long long before) {
  take(&(struct taking){baseline, subject, before}, spot, subject->path, 0);
}

void baseline_copy(struct baseline *baseline, const char *to, const struct baseline *source, const char *from) {
  for (size_t i = 0, count = source->originals.count; i < count; i++) {
    struct original original = source->originals.items[i];
    if (path_contains(from, original.path)) {
      original.path = text_format(baseline->arena, "%s%s", to, original.path + strlen(from));
      baseline_set(baseline, original);
    }
  }
}
