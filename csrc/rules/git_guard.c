/* The git guard: hooks, config and whatever redirects them run later, outside, when the user types git. */
#include "rules/git_guard.h"

#include "base/path.h"
#include "host/git_config.h"
#include "host/git_paths.h"
#include "rules/glob.h"

enum { DEEPEST_INCLUDE = 10 }; /* git's own limit */

const char git_pointer_reason[] = "the file that tells git where its directory is";

struct rule git_rule(const struct git_guard *self, const char *reason) {
  return rule_from(self->plan, KEY_GUARD_GIT, RULE_GUARD, ACCESS_READ, reason);
}

struct rule git_rule_for_part(const struct git_guard *self, enum trait part) {
  struct rule rule = git_rule(self, part == TRAIT_GIT_CONFIG ? "git's config"
                                    : part == TRAIT_GIT_HOOKS
                                        ? "git's hooks"
                                        : "the git directories of submodules, with hooks and config of their own");
  rule.traits |= part;
  return rule;
}

void git_watch(struct git_guard *self, const struct node *node, struct rule rule) {
  struct rule *cause = arena_new(self->plan->arena, struct rule);
  *cause = rule;
  list_push(self->plan->arena, &self->plan->watches, (struct watch){node, cause});
}

/* A mount could not be removed, so what lies in a worktree that may be is only watched. */
const struct node *git_protect(struct git_guard *self, const struct node *from, const char *path, struct rule rule) {
  struct plan *plan = self->plan;
  struct walk walk = walk_from(plan->host, from, path);
  list_each(top, &self->removable) {
    if (!walk.error && walk.detours.count == 0 && node_contains(*top, walk.node)) {
      rule.traits |= TRAIT_REMOVABLE;
      git_watch(self, walk.node, rule);
      return walk.node;
    }
  }
  plan_protect(plan, rule, &walk);
  return walk.node;
}

bool git_first_visit(struct git_guard *self, const struct node *node) {
  list_each(done, &self->done) {
    if (*done == node) {
      return false;
    }
  }
  list_push(self->plan->arena, &self->done, node);
  return true;
}

static struct strings meanings_of(struct host *host, const struct strings *values) {
  struct strings paths = {0};
  list_each(value, values) {
    strings_extend(host->arena, &paths, git_path_meanings(host, *value).items);
  }
  return paths;
}

/* `copy` is NULL for a file that git inside has no business to write. */
static struct git_config guard_config(struct git_guard *self, const struct node *from, const char *path,
                                      const struct git_copy *copy, int depth) {
  struct rule rule = git_rule_for_part(self, TRAIT_GIT_CONFIG);
  rule.copy = copy && walk_child(self->plan->host, from, path)->kind == NODE_FILE ? copy : NULL;
  const struct node *file = git_protect(self, from, path, rule);
  struct arena *arena = self->plan->arena;
  if (file->kind != NODE_FILE || depth > DEEPEST_INCLUDE || (depth > 0 && !git_first_visit(self, file))) {
    return (struct git_config){0};
  }
  struct git_config config = git_config_read(arena, file);
  config.hooks = meanings_of(self->plan->host, &config.hooks);
  config.includes = meanings_of(self->plan->host, &config.includes);
  /* Includes are relative to the file as it was named, not to where a link put it. */
  const char *directory = path_parent(arena, path_anchor(arena, from->path, path));
  list_each(include, &config.includes) {
    const char *included = path_anchor(arena, directory, *include);
    strings_extend(arena, &config.hooks, guard_config(self, from, included, NULL, depth + 1).hooks.items);
  }
  return config;
}

static void guard_hooks(struct git_guard *self, const struct node *from, const char *path) {
  static const struct git_copy stubs = {0}; /* which husky writes again with each `npm install` */
  struct rule rule = git_rule_for_part(self, TRAIT_GIT_HOOKS);
  rule.copy = text_equal(path, ".husky/_") ? &stubs : NULL;
  const struct node *hooks = git_protect(self, from, path, rule);
  plan_protect_link_targets(self->plan, git_rule(self, "a git hook"), hooks);
  if (text_ends_with(hooks->path, "/.husky/_")) { /* whose stubs run the scripts one level up */
    git_protect(self, hooks->parent, "", git_rule_for_part(self, TRAIT_GIT_HOOKS));
  }
}

void guard_hook_paths(struct git_guard *self, const struct node *worktree, const struct strings *paths) {
  list_each(path, paths) {
    guard_hooks(self, worktree, *path);
  }
}

static struct git_copy *copy_for(const struct git_guard *self, const struct node *common, const struct node *worktree) {
  struct git_copy *copy = arena_new(self->plan->arena, struct git_copy);
  *copy = (struct git_copy){common, worktree};
  return copy;
}

void guard_worktree_directory(struct git_guard *self, const struct node *own, const struct node *common,
                              const struct node *worktree) {
  worktree = worktree ? worktree : own;
  bool usual = own == common || (own->parent && own->parent->parent == common);
  git_protect(self, own, "commondir", git_rule(self, "the file that tells git where its config is"));
  struct git_config config =
      guard_config(self, own, "config.worktree", usual ? copy_for(self, common, worktree) : NULL, 0);
  guard_hook_paths(self, worktree, &config.hooks);
}

bool guard_git_directory(struct git_guard *self, struct repository repository, int depth) {
  struct host *host = self->plan->host;
  const struct node *common = repository.common;
  if (!git_first_visit(self, common)) {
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
    git_protect(self, repository.worktree, ".git", git_rule(self, git_pointer_reason));
  } else {
    git_protect(self, repository.worktree, ".git/config",
                git_rule_for_part(self, TRAIT_GIT_CONFIG)); /* by way of .git, in case that is a link */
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
  struct strings files = git_system_configs(host);
  strings_extend(host->arena, &files, git_global_configs(host, true).items);
  list_each(file, &files) {
    strings_extend(host->arena, &self->global_hooks, guard_config(self, self->plan->home, *file, NULL, 0).hooks.items);
  }
  list_each(path, &self->global_hooks) {
    if (**path == '/') { /* these serve every repository, not only the ones in reach */
      guard_hooks(self, self->plan->home, *path);
    }
  }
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
      git_protect(self, plan->workspace, *match,
                  git_rule(self, "a directory that cannot be searched for repositories"));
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

bool add_git_guard(struct plan *plan, struct failure *why) {
  struct repository around = repository_above(plan->host, plan->workspace),
                    used = repository_around(plan->host, plan->workspace);
  if (!policy_flag(plan->policy, KEY_GUARD_GIT)) {
    return true;
  }
  struct git_guard self = {.plan = plan, .own = used.own};
  guard_global_config(&self);
  if (used.own && (used.own != around.own || used.worktree != around.worktree)) {
    guard_git_directory(&self, used, 0);
  }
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
      git_protect(&self, plan->workspace, markers[i],
                  git_rule(&self, "a new repository, whose hooks and config git will obey"));
    }
  }
  return !plan->root.foreign || !writes_in_workspace(plan) || guard_nested_repositories(&self, why);
}
