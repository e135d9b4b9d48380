/* The git guard: hooks, config and whatever redirects them run later, outside, when the user types git.
 * Also the one grant that git needs: a worktree's git directory, where that lies elsewhere. */
#include "rules/rules.h"

#include "base/path.h"
#include "host/git_config.h"
#include "host/repository.h"
#include "os/file.h"
#include "rules/glob.h"

#include <dirent.h>
#include <errno.h>

enum {
  DEEPEST_INCLUDE = 10, /* git's own limit */
  DEEPEST_MODULE = 32,
  /* Past either, one mount covers them all, at the price of `git worktree add`. */
  MOST_HELD_WORKTREES = 8,
  MOST_WORKTREES = 64,
};

static const char pointer_reason[] = "the file that tells git where its directory is";
static const char *const own_directories[] = {"branches", "hooks", "info",     "lfs",       "logs", "modules",
                                              "objects",  "refs",  "rr-cache", "worktrees", NULL};

struct git_guard {
  struct plan *plan;
  struct nodes done;           /* git directories and config files already covered */
  struct strings global_hooks; /* core.hooksPath from the user's and the system's config */
  const struct node *own;      /* the git directory of the worktree around the workspace, or NULL */
  struct nodes removable;      /* the worktree being covered and its git directory, if a command may remove them */
};

static struct rule rule_for(const struct git_guard *self, const char *reason) {
  return rule_from(self->plan, KEY_GUARD_GIT, RULE_GUARD, ACCESS_READ, reason);
}

static struct rule rule_for_part(const struct git_guard *self, enum trait part) {
  struct rule rule = rule_for(self, part == TRAIT_GIT_CONFIG ? "git's config"
                                    : part == TRAIT_GIT_HOOKS
                                        ? "git's hooks"
                                        : "the git directories of submodules, with hooks and config of their own");
  rule.traits |= part;
  return rule;
}

static void watch(struct git_guard *self, const struct node *node, struct rule rule) {
  struct rule *cause = arena_new(self->plan->arena, struct rule);
  *cause = rule;
  list_push(self->plan->arena, &self->plan->watches, (struct watch){node, cause});
}

/* A mount could not be removed, so what lies in a worktree that may be is only watched. */
static const struct node *protect(struct git_guard *self, const struct node *from, const char *path, struct rule rule) {
  struct plan *plan = self->plan;
  const char *beneath_home = text_after(path, "~/");
  struct walk walk = walk_from(plan->host, beneath_home ? plan->home : from, beneath_home ? beneath_home : path);
  list_each(top, &self->removable) {
    if (!walk.error && walk.detours.count == 0 && node_contains(*top, walk.node)) {
      rule.traits |= TRAIT_REMOVABLE;
      watch(self, walk.node, rule);
      return walk.node;
    }
  }
  plan_protect(plan, rule, &walk);
  return walk.node;
}

static bool first_visit(struct git_guard *self, const struct node *node) {
  list_each(done, &self->done) {
    if (*done == node) {
      return false;
    }
  }
  list_push(self->plan->arena, &self->done, node);
  return true;
}

/* `copy` is NULL for a file that git inside has no business to write. */
static struct git_config guard_config(struct git_guard *self, const struct node *from, const char *path,
                                      const struct git_copy *copy, int depth) {
  struct rule rule = rule_for_part(self, TRAIT_GIT_CONFIG);
  rule.copy = copy && walk_child(self->plan->host, from, path)->kind == NODE_FILE ? copy : NULL;
  const struct node *file = protect(self, from, path, rule);
  struct arena *arena = self->plan->arena;
  if (file->kind != NODE_FILE || depth > DEEPEST_INCLUDE || (depth > 0 && !first_visit(self, file))) {
    return (struct git_config){0};
  }
  struct git_config config = git_config_read(arena, file);
  /* Includes are relative to the file as it was named, not to where a link put it. */
  const char *directory = path_parent(arena, *path == '~' ? path : path_anchor(arena, from->path, path));
  list_each(include, &config.includes) {
    const char *included = **include == '~' ? *include : path_anchor(arena, directory, *include);
    strings_extend(arena, &config.hooks, guard_config(self, from, included, NULL, depth + 1).hooks.items);
  }
  return config;
}

static void guard_hooks(struct git_guard *self, const struct node *from, const char *path) {
  static const struct git_copy stubs = {0}; /* which husky writes again with each `npm install` */
  struct rule rule = rule_for_part(self, TRAIT_GIT_HOOKS);
  rule.copy = text_equal(path, ".husky/_") ? &stubs : NULL;
  const struct node *hooks = protect(self, from, path, rule);
  plan_protect_link_targets(self->plan, rule_for(self, "a git hook"), hooks);
  if (text_ends_with(hooks->path, "/.husky/_")) { /* whose stubs run the scripts one level up */
    protect(self, hooks->parent, "", rule_for_part(self, TRAIT_GIT_HOOKS));
  }
}

static void guard_hook_paths(struct git_guard *self, const struct node *worktree, const struct strings *paths) {
  list_each(path, paths) {
    guard_hooks(self, worktree, *path);
  }
}

/* Lists a directory of git directories. One that cannot be listed is closed whole. */
static struct directory list_or_protect(struct git_guard *self, const struct node *directory) {
  struct directory entries = {0};
  if (directory->kind != NODE_MISSING && !node_list(self->plan->host, directory, &entries)) {
    protect(self, directory, "", rule_for(self, "git's own directories"));
  }
  return entries;
}

static void guard_modules(struct git_guard *self, const struct node *own, int depth);

static struct git_copy *copy_for(const struct git_guard *self, const struct node *common, const struct node *worktree) {
  struct git_copy *copy = arena_new(self->plan->arena, struct git_copy);
  *copy = (struct git_copy){common, worktree};
  return copy;
}

static void guard_worktree_directory(struct git_guard *self, const struct node *own, const struct node *common,
                                     const struct node *worktree) {
  worktree = worktree ? worktree : own;
  bool usual = own == common || (own->parent && own->parent->parent == common);
  protect(self, own, "commondir", rule_for(self, "the file that tells git where its config is"));
  struct git_config config =
      guard_config(self, own, "config.worktree", usual ? copy_for(self, common, worktree) : NULL, 0);
  guard_hook_paths(self, worktree, &config.hooks);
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
static void guard_submodule_pointer(struct git_guard *self, const struct node *worktree) {
  struct nodes around = self->removable;
  if (is_removable_tree(self->plan, worktree)) {
    self->removable = (struct nodes){0};
    list_push(self->plan->arena, &self->removable, worktree);
  }
  protect(self, worktree, ".git", rule_for(self, pointer_reason));
  self->removable = around;
}

static void guard_linked_worktree(struct git_guard *self, const struct node *own, const struct node *common,
                                  const struct strings *hooks) {
  const struct node *pointer = pointer_to(self->plan->host, own), *worktree = pointer ? pointer->parent : NULL;
  struct nodes around = self->removable;
  if (is_removable(self, own)) {
    self->removable = (struct nodes){0};
    list_push(self->plan->arena, &self->removable, own);
    list_push(self->plan->arena, &self->removable, worktree ? worktree : own);
  } else {
    protect(self, own, "gitdir", rule_for(self, "the file that ties a worktree to its repository"));
  }
  if (worktree) {
    protect(self, pointer, "", rule_for(self, pointer_reason));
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
  watch(self, pointer, rule_for(self, pointer_reason));
  list_each(path, hooks) {
    watch(self, walk_from(self->plan->host, pointer->parent, *path).node, rule_for_part(self, TRAIT_GIT_HOOKS));
  }
}

static void guard_linked_worktrees(struct git_guard *self, const struct repository *repository,
                                   const struct strings *hooks) {
  struct plan *plan = self->plan;
  const struct node *registry = walk_from(plan->host, repository->common, "worktrees").node;
  struct directory entries = list_or_protect(self, registry);
  size_t held = 0;
  for (size_t i = 0; entries.count <= MOST_WORKTREES && i < entries.count; i++) {
    held += !is_removable(self, walk_from(plan->host, registry, entries.items[i].name).node);
  }
  if (entries.count <= MOST_WORKTREES && held <= MOST_HELD_WORKTREES) {
    list_each(entry, &entries) {
      guard_linked_worktree(self, walk_from(plan->host, registry, entry->name).node, repository->common, hooks);
    }
    return;
  }
  protect(self, registry, "", rule_for(self, "the git directories of other worktrees"));
  list_each(entry, &entries) {
    watch_linked_worktree(self, walk_from(plan->host, registry, entry->name).node, hooks);
  }
  if (repository->own->parent == registry) {
    plan_add(plan, (struct rule){.node = repository->own, .kind = RULE_YIELD});
    guard_linked_worktree(self, repository->own, repository->common, hooks);
  }
}

static bool guard_git_directory(struct git_guard *self, struct repository repository, int depth);

/* A submodule's name may hold slashes, so its git directory is known by its config file. A command could plant
 * one of those higher up, so the search goes on beneath it. */
static void search_for_modules(struct git_guard *self, const struct node *directory, bool is_module, int depth) {
  struct host *host = self->plan->host;
  if (depth > DEEPEST_MODULE) {
    protect(self, directory, "", rule_for(self, "git's own directories"));
    return;
  }
  struct directory entries = list_or_protect(self, directory);
  if (!is_module) {
    watch(self, directory, rule_for_part(self, TRAIT_GIT_MODULES));
  }
  list_each(entry, &entries) {
    if (entry->type == DT_REG || (is_module && text_index(own_directories, entry->name) >= 0)) {
      continue;
    }
    struct walk child = walk_from(host, directory, entry->name);
    if (child.error) {
      protect(self, directory, entry->name, rule_for(self, "git's own directories"));
    } else if (child.node->kind == NODE_DIRECTORY) {
      bool has_config = walk_child(host, child.node, "config")->kind == NODE_FILE;
      if (has_config
              ? guard_git_directory(self, (struct repository){.own = child.node, .common = child.node}, depth + 1)
              : first_visit(self, child.node)) {
        search_for_modules(self, child.node, has_config, depth + 1);
      }
    }
  }
}

static void guard_modules(struct git_guard *self, const struct node *own, int depth) {
  search_for_modules(self, walk_from(self->plan->host, own, "modules").node, false, depth);
}

/* A repository that was there before `git submodule add` keeps its git directory to itself. */
static void guard_embedded_submodules(struct git_guard *self, const struct node *worktree, int depth) {
  struct host *host = self->plan->host;
  const struct node *file = walk_child(host, worktree, ".gitmodules");
  struct git_config config = git_config_read(host->arena, file);
  list_each(path, &config.submodules) {
    struct walk walk = walk_from(host, worktree, *path);
    const struct node *own = walk_child(host, walk.node, ".git");
    if (walk.error == EACCES || own->error) {
      protect(self, worktree, path_join(host->arena, *path, ".git"), rule_for(self, "a submodule's git directory"));
    } else if (own->kind == NODE_DIRECTORY && depth < DEEPEST_MODULE) {
      guard_git_directory(self, (struct repository){.own = own, .common = own}, depth + 1);
    }
  }
}

/* Returns false for one that is covered already. */
static bool guard_git_directory(struct git_guard *self, struct repository repository, int depth) {
  struct host *host = self->plan->host;
  const struct node *common = repository.common;
  if (!first_visit(self, common)) {
    return false;
  }
  struct git_copy *copy = copy_for(self, common, NULL);
  struct git_config config = guard_config(self, common, "config", copy, 0);
  config.worktree = config.worktree ? config.worktree : repository_moved_worktree(host, common);
  strings_extend(host->arena, &config.hooks, self->global_hooks.items);
  const struct node *main = config.worktree                    ? walk_from(host, common, config.worktree).node
                            : text_equal(common->name, ".git") ? common->parent
                                                               : common;
  copy->worktree = repository.worktree ? repository.worktree : main;
  if (config.worktree && walk_from(host, main, ".git").node->kind == NODE_FILE) {
    guard_submodule_pointer(self, main);
  }
  guard_hooks(self, common, "hooks");
  guard_hook_paths(self, main, &config.hooks);
  if (repository.worktree && repository.worktree != main) {
    guard_hook_paths(self, repository.worktree, &config.hooks);
  }
  guard_worktree_directory(self, common, common, main);
  guard_linked_worktrees(self, &repository, &config.hooks);
  guard_modules(self, common, depth);
  guard_embedded_submodules(self, main, depth);
  return true;
}

static void guard_repository(struct git_guard *self, struct repository repository) {
  struct host *host = self->plan->host;
  if (!repository.worktree) {
    return;
  }
  if (repository.own) { /* first, since of two rules for one file the first counts */
    guard_git_directory(self, repository, 0);
  }
  if (walk_from(host, repository.worktree, ".git").node != repository.own) {
    protect(self, repository.worktree, ".git", rule_for(self, pointer_reason));
  } else {
    protect(self, repository.worktree, ".git/config",
            rule_for_part(self, TRAIT_GIT_CONFIG)); /* by way of .git, in case that is a link */
  }
  if (repository.own && repository.own != repository.common) {
    guard_worktree_directory(self, repository.own, repository.common, repository.worktree);
    guard_modules(self, repository.own, 0);
    /* A commondir that a command planted must not take the guard off the real config. */
    if (!repository.links_back) {
      guard_git_directory(self, (struct repository){repository.worktree, repository.own, repository.own, false}, 0);
    }
  }
}

static void guard_global_config(struct git_guard *self) {
  struct host *host = self->plan->host;
  const char *system = host_path_variable(host, "GIT_CONFIG_SYSTEM");
  const char *files[] = {system ? system : "/etc/gitconfig", "~/.gitconfig",
                         path_join(host->arena, host_base(host, BASE_CONFIG), "git/config"),
                         host_path_variable(host, "GIT_CONFIG_GLOBAL")};
  for (size_t i = 0; i < COUNT_OF(files) && files[i]; i++) {
    strings_extend(host->arena, &self->global_hooks,
                   guard_config(self, self->plan->home, files[i], NULL, 0).hooks.items);
  }
  list_each(path, &self->global_hooks) {
    if (**path == '/' || **path == '~') { /* these serve every repository, not only the ones in reach */
      guard_hooks(self, self->plan->home, *path);
    }
  }
}

static void grant_git_directory(struct plan *plan, const struct repository *repository) {
  if (repository->worktree != plan->workspace || !repository->own || !plan_derives_grants(plan) ||
      !plan_lists_writable(plan, plan->workspace) || plan_lists_writable(plan, repository->common)) {
    return;
  }
  if (!repository->links_back) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "%s stays read-only, because it does not name this worktree as its own; if it is this "
                            "worktree's repository, add it to rw_paths",
                            repository->common->path));
    return;
  }
  struct rule rule = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_WRITE, "this worktree's git directory");
  rule.node = repository->common;
  rule.derived = true;
  plan_add(plan, rule);
}

/* A git directory is known by its config, which unlike HEAD cannot be moved aside. */
static void guard_root(struct git_guard *self, const struct node *root) {
  struct host *host = self->plan->host;
  if (root->kind != NODE_DIRECTORY) {
    return;
  }
  if (root != self->plan->workspace) {
    guard_repository(self, repository_at(host, root));
  }
  if (text_ends_with(root->name, ".git") && walk_child(host, root, "config")->kind == NODE_FILE) {
    guard_git_directory(self, (struct repository){.own = root, .common = root}, 0);
  }
}

/* This walks the whole workspace, which is too slow for any launch but a container's. */
static bool guard_nested_repositories(struct git_guard *self, struct failure *why) {
  struct plan *plan = self->plan;
  struct pattern pattern = {.base = plan->workspace, .protective = true};
  strings_add(plan->arena, &pattern.names, "**", ".git");
  if (!glob_match(plan->host, &(struct patterns){&pattern, 1, 1}, why)) {
    return fail(why, "policy.guards.git cannot search all of the workspace for repositories; work in a smaller one");
  }
  list_each(match, &pattern.matches) {
    if (text_equal(path_name(*match), ".git")) {
      guard_repository(self, repository_at(plan->host, walk_path(plan->host, path_parent(plan->arena, *match)).node));
    } else {
      protect(self, plan->workspace, *match, rule_for(self, "a directory that cannot be searched for repositories"));
    }
  }
  return true;
}

static bool writes_in_workspace(const struct plan *plan) {
  bool writes = plan_lists_writable(plan, plan->workspace);
  list_each(root, &plan->writable) {
    writes |= node_contains(plan->workspace, *root);
  }
  return writes;
}

bool add_git_rules(struct plan *plan, struct failure *why) {
  struct repository around = repository_around(plan->host, plan->workspace);
  grant_git_directory(plan, &around);
  if (!policy_flag(plan->policy, KEY_GUARD_GIT)) {
    return true;
  }
  struct git_guard self = {.plan = plan, .own = around.own};
  guard_global_config(&self);
  guard_repository(&self, around);
  /* A repository that a command made in front of the real one must not take the guard off that. */
  for (const struct node *above = around.worktree ? around.worktree->parent : NULL;
       above && plan_lists_writable(plan, above); above = above->parent) {
    guard_repository(&self, repository_at(plan->host, above));
  }
  list_each(root, &plan->writable) {
    guard_root(&self, *root);
  }
  /* Either would make git find a repository here, with a config of the command's choosing. */
  const char *markers[] = {".git", "HEAD"};
  for (size_t i = 0; i < COUNT_OF(markers); i++) {
    if (walk_child(plan->host, plan->workspace, markers[i])->kind == NODE_MISSING) {
      protect(&self, plan->workspace, markers[i],
              rule_for(&self, "a new repository, whose hooks and config git will obey"));
    }
  }
  return !plan->root.foreign || !writes_in_workspace(plan) || guard_nested_repositories(&self, why);
}
