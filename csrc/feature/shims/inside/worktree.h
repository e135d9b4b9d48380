/* An agent's model never sees our notes, so git's shim itself says where a worktree lasts. */
#pragma once

#include "base/text.h"

/* False, with a message, for a `git worktree add` that would fail or land in a throwaway home. It is stopped before git
 * has made a branch. `home` may be NULL. */
bool worktree_would_last(struct arena *arena, const char *home, const char *const *arguments);
