#include "feature/shims/inside/worktree.h"

#include "base/path.h"
#include "os/file.h"
#include "os/mount_table.h"
#include "shell/git_call.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* With its links resolved as far as it exists. */
static const char *existing_part(struct arena *arena, const char *path) {
  char real[PATH_MAX];
  while (!realpath(path, real)) {
    if (!path[1]) {
      return path;
    }
    path = path_parent(arena, path);
  }
  return text_copy(arena, real);
}

static const struct mount *mount_around(const struct mount_table *table, const char *path) {
  const struct mount *nearest = NULL;
  list_each(mount, table) {
    if (path_contains(mount->place, path) && (!nearest || path_contains(nearest->place, mount->place))) {
      nearest = mount;
    }
  }
  return nearest;
}

/* The user's own home is mounted from a directory of its own name, or from the top of a file system. */
static bool is_in_throwaway_home(const struct mount_table *table, const char *home, const char *directory) {
  const struct mount *mount = home ? mount_around(table, directory) : NULL;
  return mount && text_equal(mount->place, home) && strstr(mount->root, "/conversations/homes/");
}

static const char *worktree_around(struct arena *arena, const char *directory) {
  while (directory[1] && access(path_join(arena, directory, ".git"), F_OK) != 0) {
    directory = path_parent(arena, directory);
  }
  return directory[1] ? directory : NULL;
}

/* `git add -A` would take each worktree there for a submodule. */
static void ignore_folder(struct arena *arena, const char *folder) {
  const char *file = path_join(arena, folder, ".gitignore");
  if (access(file, F_OK) != 0 && directory_create(folder, 0777)) {
    (void)file_publish(arena, file, "*\n", 2, 0644); /* or it is written as the call ends */
  }
}

bool worktree_would_last(struct arena *arena, const char *home, const char *const *arguments) {
  struct strings options = {0};
  struct worktree_add add = git_worktree_add(arena, git_skip_options(arena, arguments, &options));
  char current[PATH_MAX];
  if (!add.path || !getcwd(current, sizeof current)) {
    return true;
  }
  const char *directory = current;
  for (size_t i = 0; i + 1 < options.count; i++) {
    directory = text_equal(options.items[i], "-C") ? path_anchor(arena, directory, options.items[++i]) : directory;
  }
  directory = existing_part(arena, directory);
  const char *top = worktree_around(arena, directory), *path = path_anchor(arena, directory, add.path);
  struct mount_table table = {0};
  if (!top || access(top, W_OK) != 0 || !mount_table_read(arena, &table, &(struct failure){0}) ||
      is_in_throwaway_home(&table, home, top)) {
    return true;
  }
  const char *folder = path_join(arena, top, WORKTREES_FOLDER), *existing = existing_part(arena, path);
  if (text_equal(path_parent(arena, path_simplify(arena, path)), folder)) {
    ignore_folder(arena, folder);
  }
  if ((access(existing, W_OK) == 0 || errno != EROFS) && !is_in_throwaway_home(&table, home, existing)) {
    return true;
  }
  const char *text =
      text_format(arena, "no worktree can last at %s. One lasts in the project: %s", path_simplify(arena, path),
                  git_worktree_command(arena, add, text_equal(top, current) ? WORKTREES_FOLDER : folder));
  (void)fprintf(stderr, "flemma-sandbox: %s\n", text_inert(arena, text, strlen(text)));
  return false;
}
