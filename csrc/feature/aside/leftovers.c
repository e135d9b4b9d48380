#include "feature/aside/leftovers.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/aside/baseline.h"
#include "feature/aside/droppings.h"
#include "os/descriptor.h"

#include <sys/stat.h>

enum { DEEPEST = 64, MOUNT_POINT_MODE = 0444 };

/* Many programs share these, so each entry counts by itself. */
static const char *const shared_directories[] = {".config", ".local", ".local/share", NULL};

const char *seed_mark(struct arena *arena, const char *path, const char *contents) {
  return digest(arena, text_format(arena, "%zu %s%s", strlen(path), path, contents), 32);
}

static bool is_tmp(const struct throwaway *self) {
  return text_equal(self->place, "/tmp");
}

static bool is_seed(const struct throwaway *self, struct spot spot, const struct version *version, const char *real) {
  struct buffer contents = {.arena = self->arena};
  return self->seeds->count > 0 && version->size <= LARGEST_KEPT &&
         spot_read(spot, version->form, LARGEST_KEPT, &contents) && strlen(buffer_text(&contents)) == contents.length &&
         strings_contain(self->seeds, seed_mark(self->arena, real, buffer_text(&contents)));
}

static bool is_written_file(const struct throwaway *self, struct spot spot, struct version ours, const char *path) {
  const char *real = path_join(self->arena, self->place, path);
  struct version theirs = spot_look(spot_at(real));
  bool is_mount_point = ours.size == 0 && (theirs.form != FORM_ABSENT || (ours.mode & ~MOUNT_POINT_MODE) == 0);
  bool is_state = text_after(path, ".config/") && theirs.form == FORM_ABSENT && looks_like_state(spot.name);
  if (!has_content(&ours) || is_mount_point || is_state) {
    return false;
  }
  if (ours.form == theirs.form && ours.size == theirs.size) { /* as after a restore */
    ours = spot_sum(spot, ours);
    theirs = spot_sum(spot_at(real), theirs);
  }
  return !contents_alike(&ours, &theirs) && !is_seed(self, spot, &ours, real);
}

static bool has_entry(int directory, const char *name) {
  return spot_look((struct spot){directory, name}).form != FORM_ABSENT;
}

/* A worktree, or a bare one. It is somebody's work under any name, and its empty directories matter. */
static bool is_repository(struct spot spot) {
  cleanup_fd int fd = spot_open_directory(spot);
  return fd >= 0 && (has_entry(fd, ".git") || (has_entry(fd, "HEAD") && has_entry(fd, "objects")));
}

static const char *examine(const struct throwaway *self, struct spot spot, const char *path, int depth,
                           struct strings *found);

static const char *examine_directory(const struct throwaway *self, struct spot spot, const char *path, int depth,
                                     struct strings *found) {
  struct stat real;
  bool is_new = stat(path_join(self->arena, self->place, path), &real) != 0;
  bool for_tools = !is_tmp(self) && (*path == '.' || path_contains("go", path));
  struct directory entries = {0};
  cleanup_fd int fd = depth < DEEPEST ? spot_open_directory(spot) : -1;
  if (fd < 0 || !directory_list_at(self->arena, fd, &entries)) {
    return path;
  }
  /* Nothing in such a directory is ours or a tool's, so it stays whole. */
  if (is_new && (!for_tools || (depth >= DEEPEST_DROPPING && !text_after(path, ".config/")))) {
    return path;
  }
  bool splits = text_index(shared_directories, path) >= 0;
  bool is_one_programs = is_new && !splits && text_after(path, ".config/");
  struct throwaway inner = *self;
  inner.prunes &= !is_one_programs;
  const char *written = NULL;
  list_each(entry, &entries) {
    const char *part =
        examine(&inner, (struct spot){fd, entry->name}, path_join(self->arena, path, entry->name), depth + 1, found);
    if (part && splits) {
      list_push(self->arena, found, part);
    } else if (part) {
      written = written ? path : part;
    }
    if (written == path && !inner.prunes) {
      break;
    }
  }
  return written && is_one_programs ? path : written;
}

/* Returns the path, or one beneath it, or NULL if nothing there counts. */
static const char *examine(const struct throwaway *self, struct spot spot, const char *path, int depth,
                           struct strings *found) {
  struct version version = spot_look(spot);
  size_t known = found->count;
  if (version.form == FORM_UNKNOWN ||
      (is_directory(&version) && is_repository(spot) &&
       spot_look(spot_at(path_join(self->arena, self->place, path))).form == FORM_ABSENT)) {
    return path;
  }
  const char *written = depth <= DEEPEST_DROPPING && is_dropping(path, is_tmp(self)) ? NULL
                        : is_directory(&version)                     ? examine_directory(self, spot, path, depth, found)
                        : is_written_file(self, spot, version, path) ? path
                                                                     : NULL;
  if (!written && found->count == known && self->prunes) {
    (void)tree_remove_at(spot.parent, spot.name); /* or it is kept along with the rest */
  }
  return written;
}

struct strings leftovers_find(const struct throwaway *self) {
  struct strings found = {0};
  struct directory entries = {0};
  (void)directory_list_at(self->arena, self->root, &entries); /* the caller has just opened it */
  list_each(entry, &entries) {
    const char *written = examine(self, (struct spot){self->root, entry->name}, entry->name, 1, &found);
    strings_add(self->arena, &found, written);
  }
  strings_sort(&found);
  return found;
}
