/* Reading git's index. */
#pragma once

#include "base/text.h"

/* The nested repositories that `git status` runs git in, relative to the worktree. An index that cannot be read names
 * none, for git as for us. */
struct strings git_index_gitlinks(struct arena *arena, const char *path);
/* Whether git tracks the name, or anything beneath it. */
bool git_index_holds(struct arena *arena, const char *path, const char *name);
