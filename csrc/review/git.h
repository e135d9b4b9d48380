/* git runs in a scratch repository that holds no config or attribute from the project, which therefore cannot make it
 * run anything. */
#pragma once

#include "review/review.h"

#include <sys/types.h>

struct git {
  struct arena *arena;
  const char *program, *directory;
  const char *worktree; /* or NULL */
  struct strings environment;
  off_t given; /* bytes of input so far */
};

bool git_open(struct git *self, const struct review *review, struct failure *why);
/* Returns git's exit status, or -1, and words a failure in any case. `input` is a file, or -1 for none. */
int git_run(struct git *self, const char *const *words, int input, struct buffer *output, struct failure *why);
void git_close(struct git *self);
#define cleanup_git __attribute__((cleanup(git_close)))
