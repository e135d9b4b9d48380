/* When git needs a shim for the sake of its worktree. inside/git_view.h says what that then does. */
#pragma once

#include "plan/plan.h"

/* Fills in the Plan's `shims.git`. After the rules that hide. */
void find_git_needs(struct plan *plan);
