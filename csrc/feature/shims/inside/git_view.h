/* git's shim, in a worktree of which a part is hidden or read-only. */
#pragma once

#include "wire/git_flags.h"

/* What the launch says of the worktrees, as absolute paths. */
struct git_view {
  const char *top;       /* beneath which files may be hidden; or NULL */
  struct strings hidden; /* those that were there at launch */
  const char *closed;    /* the top of one that is read-only around the workspace; or NULL */
  struct strings open;   /* what is writable there */
};

struct git_command {
  struct git_runner git;        /* with the command's global options */
  const char *file;             /* to execute */
  const char *const *arguments; /* from the subcommand on */
  const char *top, *directory;  /* the worktree and its git directory */
};

/* Returns the exit status once it has run or refused the command, or -1 if git can be run as it is. `real` is the argv
 * up to git's arguments. */
int git_view_run(struct arena *arena, const struct git_view *view, const char *file, const char *const *real);
/* git_closed.c */
bool git_may_switch_files(const char *subcommand);
/* Says so if the command would have to change a file that is read-only, and leave the work half done. */
bool git_would_stop_halfway(const struct git_view *view, const struct git_command *command);
