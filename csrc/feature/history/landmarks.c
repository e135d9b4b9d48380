#include "feature/history/landmarks.h"

#include "base/path.h"
#include "feature/history/scan.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

struct finder {
  struct arena *arena;
  struct landmark_paths *found;
  const char *workspace;
};

bool is_landmark(const char *path) {
  const char *name = path_name(path);
  return strcasecmp(name, ".git") == 0 || strcasecmp(name, "HEAD") == 0;
}

static void note(void *context, struct catalog_node *node) {
  struct finder *self = context;
  if (is_landmark(node->name)) {
    list_push(self->arena, &self->found->marked, catalog_path(self->arena, node->parent));
  }
  if (kept_is_directory(&node->kept) && node->kept.gap) {
    list_push(self->arena, &self->found->unknown, catalog_path(self->arena, node));
  }
}

struct landmark_paths landmarks_find(struct arena *arena, const struct catalog *catalog) {
  struct landmark_paths found = {0};
  strings_add(arena, &found.unknown, catalog->root->kept.gap ? "" : UNDO_SCRATCH);
  catalog_each(catalog->root, note, &(struct finder){arena, &found});
  return found;
}

static void add_heard(struct finder *self, const struct catalog_node *node) {
  if (!node->stale) {
    for (uint32_t i = 0; node->leads && i < node->count; i++) {
      add_heard(self, node->children[i]);
    }
    return;
  }
  const char *path = catalog_path(self->arena, node);
  struct stat info;
  if (is_landmark(node->name)) {
    list_push(self->arena, &self->found->marked, catalog_path(self->arena, node->parent));
  }
  if (lstat(path_join(self->arena, self->workspace, path), &info) == 0 ? S_ISDIR(info.st_mode) : errno != ENOENT) {
    list_push(self->arena, &self->found->unknown, path);
  }
}

void landmarks_add_heard(struct arena *arena, const struct catalog *catalog, const char *workspace,
                         struct landmark_paths *found) {
  add_heard(&(struct finder){arena, found, workspace}, catalog->root);
}
