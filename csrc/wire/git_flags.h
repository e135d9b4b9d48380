/* The flags that make git leave a hidden file alone. They are in the index only while git runs in a sandbox.
 *
 * The journal, in the git directory, has a NUL-terminated word for each: S for skip-worktree or A for
 * assume-unchanged, and then the name. Each
 * git that relies on them holds a shared lock on it. Whoever opens or removes it holds a lock on the directory. */
#pragma once

#include "base/text.h"

#define GIT_FLAGS_JOURNAL "flemma-sandbox-flags-v1"

/* How to run git on one repository. */
struct git_runner {
  struct arena *arena;
  struct strings start; /* of the argv */
  struct strings environment;
};

/* The NUL-terminated words that git prints. None if it fails. */
struct strings git_ask(const struct git_runner *git, const char *const *arguments);
/* As `ls-files -v` gives the entries at or beneath the names: a letter, a space and the name. */
struct strings git_list(const struct git_runner *git, const struct strings *names);
/* Sets or clears the flags that are listed as in the journal. */
bool git_flags_change(const struct git_runner *git, const struct strings *flags, bool on);
/* Sets them, and returns a descriptor to hold for as long as they are needed; or -1. */
int git_flags_hold(const struct git_runner *git, const char *directory, const struct strings *names, char flag);
/* Clears all that are in the journal, unless somebody holds them. Returns false if they are left over. */
bool git_flags_release(const struct git_runner *git, const char *directory);
/* The entries at or beneath the names that lack a flag, listed as in the journal. */
struct strings git_flags_missing(const struct git_runner *git, const struct strings *names, char flag);
