/* Finding the subcommand that a git command line runs. */
#pragma once

#include "shell/shell.h"

/* In the workspace: where a worktree lasts under every policy that lets commands write. */
#define WORKTREES_FOLDER ".worktrees"

/* Moves the global options that `words` starts with into `options`, and returns what follows them. */
const char *const *git_skip_options(struct arena *arena, const char *const *words, struct strings *options);
/* Whether every git has this subcommand, so that no alias can replace it. */
bool git_has_command(const char *name);
/* The value that these options give an alias, or NULL. */
const char *git_option_alias(struct arena *arena, const struct strings *options, const char *name);

struct worktree_add {
  const char *path;   /* NULL for any other command */
  const char *branch; /* that it is to make, or NULL */
  const char *start;  /* or NULL */
  bool detached;
};

/* Reads `git worktree add`. The words are those after the global options. */
struct worktree_add git_worktree_add(struct arena *arena, const char *const *words);
/* The same command, for a worktree of that name in the folder. */
const char *git_worktree_command(struct arena *arena, struct worktree_add add, const char *folder);
