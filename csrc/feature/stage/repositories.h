/* The git guard for what is staged in a repository that no mount held: a nested one, or a new one. */
#pragma once

#include "feature/stage/changes.h"

/* Why only force should apply a change, or NULL. It is what a run that is not staged would have set aside. */
const char *repository_guard(struct stage *stage, const struct change *change);
