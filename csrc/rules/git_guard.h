/* What the two halves of the git guard share. */
#pragma once

#include "host/repository.h"
#include "rules/rules.h"

struct git_guard {
  struct plan *plan;
  struct nodes done;           /* git directories and config files already covered */
  struct strings global_hooks; /* core.hooksPath from the user's and the system's config */
  const struct node *own;      /* the git directory of the worktree around the workspace, or NULL */
  struct nodes removable;      /* the worktree being covered and its git directory, if a command may remove them */
};

extern const char git_pointer_reason[];

/* git_guard.c */
struct rule git_rule(const struct git_guard *self, const char *reason);
struct rule git_rule_for_part(const struct git_guard *self, enum trait part);
void git_watch(struct git_guard *self, const struct node *node, struct rule rule);
const struct node *git_protect(struct git_guard *self, const struct node *from, const char *path, struct rule rule);
bool git_first_visit(struct git_guard *self, const struct node *node);
void guard_hook_paths(struct git_guard *self, const struct node *worktree, const struct strings *paths);
void guard_worktree_directory(struct git_guard *self, const struct node *own, const struct node *common,
                              const struct node *worktree);
/* Returns false for one that is covered already. */
bool guard_git_directory(struct git_guard *self, struct repository repository, int depth);

/* git_nested.c */
void guard_linked_worktrees(struct git_guard *self, const struct repository *repository, const struct strings *hooks);
void guard_modules(struct git_guard *self, const struct node *own, int depth);
void guard_submodule_pointer(struct git_guard *self, const struct node *worktree);
void guard_embedded_submodules(struct git_guard *self, const struct node *worktree, int depth);
