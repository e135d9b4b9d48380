/* The nested repositories that git's index names, and that `git status` therefore runs git in. */
#pragma once

#include "base/text.h"

/* Paths relative to the worktree. An index that cannot be read names none, for git as for us. */
struct strings git_index_gitlinks(struct arena *arena, const char *path);
