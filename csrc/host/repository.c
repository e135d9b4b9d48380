#include "host/repository.h"

#include "host/git_config.h"
#include "host/git_evidence.h"
#include "os/file.h"

#include <limits.h>

const char *repository_pointer(struct host *host, const struct node *directory, const char *name, const char *prefix) {
  const struct node *file = walk_from(host, directory, name).node;
  struct buffer contents = {.arena = host->arena};
  if (file->kind != NODE_FILE || !node_read(file, PATH_MAX, &contents)) {
    return NULL;
  }
  const char *path = text_after(buffer_text(&contents), prefix);
  return path ? text_trimmed(host->arena, path) : NULL;
}

static const struct node *follow(struct host *host, const struct node *from, const char *path) {
  struct walk walk = path ? walk_from(host, from, path) : (struct walk){0};
  return walk.error ? NULL : walk.node;
}

static bool holds_objects(struct host *host, const struct node *directory) {
  return walk_child(host, directory, "objects")->kind != NODE_MISSING &&
         walk_child(host, directory, "HEAD")->kind != NODE_MISSING;
}

const char *repository_moved_worktree(struct host *host, const struct node *own) {
  const struct node *file = walk_from(host, own, "config.worktree").node;
  return file->kind == NODE_FILE ? git_config_read(host->arena, file).worktree : NULL;
}

/* A command can write any .git file that it likes, so only the other end is evidence. */
static bool links_back(struct host *host, const struct repository *found, const struct node *dot_git) {
  if (!holds_objects(host, found->common)) {
    return false;
  }
  if (found->common != found->own) {
    const struct node *registry = walk_child(host, found->common, "worktrees");
    return found->own->parent == registry &&
           follow(host, found->own, repository_pointer(host, found->own, "gitdir", "")) == dot_git;
  }
  struct git_config config = git_config_read(host->arena, walk_from(host, found->own, "config").node);
  const char *named = config.worktree ? config.worktree : repository_moved_worktree(host, found->own);
  return named ? follow(host, found->own, named) == found->worktree : git_directory_knows(host, found->own, dot_git);
}

struct repository repository_at(struct host *host, const struct node *worktree) {
  const struct node *dot_git = walk_child(host, worktree, ".git");
  if (dot_git->kind == NODE_MISSING && !dot_git->error) {
    return (struct repository){0};
  }
  const struct node *own = follow(host, worktree, ".git");
  if (own && own->kind == NODE_FILE) {
    own = follow(host, worktree, repository_pointer(host, worktree, ".git", "gitdir:"));
  }
  if (!own || own->kind != NODE_DIRECTORY) {
    return (struct repository){.worktree = worktree};
  }
  const struct node *common = follow(host, own, repository_pointer(host, own, "commondir", ""));
  struct repository found = {worktree, own, common && common->kind == NODE_DIRECTORY ? common : own, false};
  found.links_back = (own == dot_git && found.common == own) || links_back(host, &found, dot_git);
  return found;
}

struct repository repository_above(struct host *host, const struct node *directory) {
  struct repository found = {0};
  for (; directory && !found.worktree; directory = directory->parent) {
    found = repository_at(host, directory);
  }
  return found;
}

/* A link within the workspace could be a command's. */
static const struct node *follow_variable(struct host *host, const struct node *workspace, const char *value) {
  struct walk walk = walk_from(host, workspace, value);
  list_each(detour, &walk.detours) {
    if ((*detour)->kind == NODE_LINK && node_contains(workspace, *detour)) {
      return NULL;
    }
  }
  return walk.error ? NULL : walk.node;
}

struct repository repository_around(struct host *host, const struct node *workspace) {
  struct repository found = repository_above(host, workspace);
  const char *named = host_variable(host, "GIT_DIR"), *top = host_variable(host, "GIT_WORK_TREE");
  const struct node *own = named ? follow_variable(host, workspace, named) : NULL;
  if (own && own->kind == NODE_DIRECTORY && own != found.own) {
    const struct node *common = follow(host, own, repository_pointer(host, own, "commondir", ""));
    bool linked = common && own->parent == walk_child(host, common, "worktrees");
    const char *configured = git_config_read(host->arena, walk_from(host, own, "config").node).worktree;
    const struct node *worktree = follow(host, own, configured);
    found = (struct repository){worktree && node_contains(worktree, workspace) ? worktree : workspace, own,
                                linked ? common : own};
    found.links_back = holds_objects(host, found.common);
  }
  const struct node *worktree = top && found.own ? follow_variable(host, workspace, top) : NULL;
  found.worktree = worktree && node_contains(worktree, workspace) ? worktree : found.worktree;
  return found;
}
