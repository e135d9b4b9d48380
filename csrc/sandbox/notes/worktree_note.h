/* Where to put a worktree that git could not make. */
#pragma once

#include "sandbox/job.h"

void worktree_note(const struct plan *plan, const struct exec_spec *exec, struct outcome *outcome);
