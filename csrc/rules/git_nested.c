/* The git guard for a repository's linked worktrees and submodules. */
#include "rules/git_guard.h"

#include "base/path.h"
#include "host/git_config.h"

#include <dirent.h>
#include <errno.h>

enum {
  DEEPEST_MODULE = 32,
  MOST_HELD_WORKTREES = 8, /* each takes several mounts, so more are checked afterwards instead */
  MOST_WORKTREES = 64,     /* past that, one mount covers them all, at the price of `git worktree add` */
};

static const char *const own_directories[] = {"branches", "hooks", "info",     "lfs",       "logs", "modules",
                                              "objects",  "refs",  "rr-cache", "worktrees", NULL};

/* Lists a directory of git directories. One that cannot be listed is closed whole. */
static struct directory list_or_protect(struct git_guard *self, const struct node *directory) {
  struct directory entries = {0};
  if (directory->kind != NODE_MISSING && !node_list(self->plan->host, directory, &entries)) {
    git_protect(self, directory, "", git_rule(self, "git's own directories"));
  }
  return entries;
}

/* The .git file of the worktree that a git directory was made for, or NULL. */
static const struct node *pointer_to(struct host *host, const struct node *own) {
  const char *dot_git = repository_pointer(host, own, "gitdir", "");
  const struct node *pointer = dot_git ? walk_from(host, own, dot_git).node : NULL;
  return pointer && pointer->kind == NODE_FILE ? pointer : NULL;
}

/* Whether git could get rid of it, were it not for the guard. One that the user has named, or works in, stays. */
static bool is_removable_tree(const struct plan *plan, const struct node *worktree) {
  bool removable =
      worktree->parent && plan_lists_writable(plan, worktree->parent) && !node_contains(worktree, plan->workspace);
  list_each(root, &plan->writable) {
    removable = removable && !node_contains(worktree, *root);
  }
  return removable;
}

/* The same for a linked worktree's git directory, which `git worktree prune` removes once the worktree is gone. */
static bool is_removable(const struct git_guard *self, const struct node *own) {
  const struct node *pointer = pointer_to(self->plan->host, own);
  return own->kind == NODE_DIRECTORY && own != self->own && plan_lists_writable(self->plan, own) &&
         (!pointer || is_removable_tree(self->plan, pointer->parent));
}

/* `git submodule deinit`, `git rm` and `git mv` take it away. */
void guard_submodule_pointer(struct git_guard *self, const struct node *worktree) {
  struct nodes around = self->removable;
  if (is_removable_tree(self->plan, worktree)) {
    self->removable = (struct nodes){0};
    list_push(self->plan->arena, &self->removable, worktree);
  }
  git_protect(self, worktree, ".git", git_rule(self, git_pointer_reason));
  self->removable = around;
}

static void guard_linked_worktree(struct git_guard *self, const struct node *own, const struct node *common,
                                  const struct strings *hooks, bool mounted) {
  const struct node *pointer = pointer_to(self->plan->host, own), *worktree = pointer ? pointer->parent : NULL;
  struct nodes around = self->removable;
  if (is_removable(self, own)) {
    self->removable = (struct nodes){0};
    list_push(self->plan->arena, &self->removable, own);
    list_push(self->plan->arena, &self->removable, worktree ? worktree : own);
  } else {
    if (!mounted && own != self->own && own->kind == NODE_DIRECTORY) {
      self->removable = (struct nodes){0};
      list_push(self->plan->arena, &self->removable, own);
    }
    git_protect(self, own, "gitdir", git_rule(self, "the file that ties a worktree to its repository"));
  }
  if (worktree) {
    git_protect(self, pointer, "", git_rule(self, git_pointer_reason));
    guard_hook_paths(self, worktree, hooks);
  }
  guard_worktree_directory(self, own, common, worktree);
  guard_modules(self, own, 0);
  self->removable = around;
}

static void watch_linked_worktree(struct git_guard *self, const struct node *own, const struct strings *hooks) {
  const struct node *pointer = pointer_to(self->plan->host, own);
  if (!pointer || !plan_lists_writable(self->plan, pointer)) {
    return;
  }
  git_watch(self, pointer, git_rule(self, git_pointer_reason));
  list_each(path, hooks) {
    git_watch(self, walk_from(self->plan->host, pointer->parent, *path).node, git_rule_for_part(self, TRAIT_GIT_HOOKS));
  }
}

void guard_linked_worktrees(struct git_guard *self, const struct repository *repository, const struct strings *hooks) {
  struct plan *plan = self->plan;
  const struct node *registry = walk_from(plan->host, repository->common, "worktrees").node;
  struct directory entries = list_or_protect(self, registry);
  size_t held = 0;
  for (size_t i = 0; entries.count <= MOST_WORKTREES && i < entries.count; i++) {
    held += !is_removable(self, walk_from(plan->host, registry, entries.items[i].name).node);
  }
  if (entries.count <= MOST_WORKTREES) {
    list_each(entry, &entries) {
      guard_linked_worktree(self, walk_from(plan->host, registry, entry->name).node, repository->common, hooks,
                            held <= MOST_HELD_WORKTREES);
    }
    return;
  }
  git_protect(self, registry, "", git_rule(self, "the git directories of other worktrees"));
  list_each(entry, &entries) {
    watch_linked_worktree(self, walk_from(plan->host, registry, entry->name).node, hooks);
  }
  if (repository->own->parent == registry) {
    plan_add(plan, (struct rule){.node = repository->own, .kind = RULE_YIELD});
    guard_linked_worktree(self, repository->own, repository->common, hooks, true);
  }
}

/* A submodule's name may hold slashes, so its git directory is known by its config file. A command could plant
 * one of those higher up, so the search goes on beneath it. */
static void search_for_modules(struct git_guard *self, const struct node *directory, bool is_module, int depth) {
  struct host *host = self->plan->host;
  if (depth > DEEPEST_MODULE) {
    git_protect(self, directory, "", git_rule(self, "git's own directories"));
    return;
  }
  struct directory entries = list_or_protect(self, directory);
  if (!is_module) {
    git_watch(self, directory, git_rule_for_part(self, TRAIT_GIT_MODULES));
  }
  list_each(entry, &entries) {
    if (entry->type == DT_REG || (is_module && text_index(own_directories, entry->name) >= 0)) {
      continue;
    }
    struct walk child = walk_from(host, directory, entry->name);
    if (child.error) {
      git_protect(self, directory, entry->name, git_rule(self, "git's own directories"));
    } else if (child.node->kind == NODE_DIRECTORY) {
      bool has_config = walk_child(host, child.node, "config")->kind == NODE_FILE;
      if (has_config
              ? guard_git_directory(self, (struct repository){.own = child.node, .common = child.node}, depth + 1)
              : git_first_visit(self, child.node)) {
        search_for_modules(self, child.node, has_config, depth + 1);
      }
    }
  }
}

void guard_modules(struct git_guard *self, const struct node *own, int depth) {
  search_for_modules(self, walk_from(self->plan->host, own, "modules").node, false, depth);
}

/* A repository that was there before `git submodule add` keeps its git directory to itself. */
void guard_embedded_submodules(struct git_guard *self, const struct node *worktree, int depth) {
  struct host *host = self->plan->host;
  const struct node *file = walk_child(host, worktree, ".gitmodules");
  struct git_config config = git_config_read(host->arena, file);
  list_each(path, &config.submodules) {
    struct walk walk = walk_from(host, worktree, *path);
    const struct node *own = walk_child(host, walk.node, ".git");
    if (walk.error == EACCES || own->error) {
      git_protect(self, worktree, path_join(host->arena, *path, ".git"), git_rule(self, "a submodule's git directory"));
    } else if (own->kind == NODE_DIRECTORY && depth < DEEPEST_MODULE) {
      guard_git_directory(self, (struct repository){.own = own, .common = own}, depth + 1);
    }
  }
}
