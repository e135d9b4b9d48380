/* Whether a sandbox that was launched for one Plan will do for another, without sending either. */
#pragma once

#include "sandbox/job.h"

enum { SHAPE_SIZE = 33 };

/* A digest of the policy that the backend is asked to enforce, wherever it is asked. */
const char *policy_shape(const struct sandbox_spec *spec);
/* One of that and all else that a launch depends on, down to which file each mount would hold. */
const char *plan_shape(const struct sandbox_spec *spec);
/* Whether calls can share one launch of it. */
bool is_shareable(const struct sandbox_spec *spec);
