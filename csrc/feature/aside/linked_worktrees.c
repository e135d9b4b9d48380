#include "feature/aside/linked_worktrees.h"

#include "base/path.h"
#include "feature/aside/reach.h"
#include "host/repository.h"
#include "os/descriptor.h"

#include <limits.h>
#include <unistd.h>

enum { MOST_WORKTREES = 64 };

static const char lock_reason[] = "set aside; flemma-sandbox restore lists it\n";

static const char *read_pointer(struct arena *arena, const char *file, const char *prefix) {
  const char *written = text_after(file_text(arena, file, PATH_MAX, ""), prefix);
  written = written ? text_trimmed(arena, written) : "";
  return *written ? path_simplify(arena, path_anchor(arena, path_parent(arena, file), written)) : NULL;
}

struct linked_worktrees linked_worktrees_of(struct arena *arena, const char *common) {
  struct linked_worktrees found = {0};
  struct strings owns =
      common ? directory_paths(arena, path_join(arena, common, "worktrees"), "", "") : (struct strings){0};
  for (size_t i = 0; owns.count <= MOST_WORKTREES && i < owns.count; i++) {
    const char *pointer = read_pointer(arena, path_join(arena, owns.items[i], "gitdir"), "");
    if (pointer && text_equal(path_name(pointer), ".git")) {
      list_push(arena, &found, (struct linked_worktree){owns.items[i], pointer});
    }
  }
  return found;
}

bool linked_worktree_exists(struct arena *arena, const struct linked_worktree *worktree) {
  const char *own = read_pointer(arena, worktree->pointer, "gitdir:");
  return own && text_equal(own, worktree->own);
}

int git_file_create(struct arena *arena, const char *path) {
  cleanup_reach struct reach reach = {arena};
  struct spot spot = reach_path(&reach, path, true);
  return reach.link ? -1 : openat(spot.parent, spot.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
}

static struct strings locks_beneath(struct host *host, const char *workspace, const char *path) {
  struct repository repository = repository_around(host, walk_path(host, workspace).node);
  struct linked_worktrees all = linked_worktrees_of(host->arena, repository.own ? repository.common->path : NULL);
  struct strings locks = {0};
  list_each(each, &all) {
    if (path_contains(path, each->pointer)) {
      list_push(host->arena, &locks, path_join(host->arena, each->own, "locked"));
    }
  }
  return locks;
}

void worktrees_lock(struct host *host, const char *workspace, const char *path) {
  struct strings locks = locks_beneath(host, workspace, path);
  list_each(lock, &locks) {
    cleanup_fd int fd = git_file_create(host->arena, *lock);
    (void)(fd >= 0 && descriptor_write(fd, lock_reason, strlen(lock_reason))); /* an empty one locks too */
  }
}

void worktrees_unlock(struct host *host, const char *workspace, const char *path) {
  struct strings locks = locks_beneath(host, workspace, path);
  list_each(lock, &locks) {
    if (text_equal(file_text(host->arena, *lock, sizeof lock_reason, ""), lock_reason)) {
      (void)unlink(*lock); /* or git worktree unlock does it */
    }
  }
}
