/* Finding the subcommand that a git command line runs. */
#pragma once

#include "base/text.h"

/* Moves the global options that `words` starts with into `options`, and returns what follows them. */
const char *const *git_skip_options(struct arena *arena, const char *const *words, struct strings *options);
/* Whether every git has this subcommand, so that no alias can replace it. */
bool git_has_command(const char *name);
/* The value that these options give an alias, or NULL. */
const char *git_option_alias(struct arena *arena, const struct strings *options, const char *name);
