/* Whether the user has asked for more than the defaults. If so, nothing may run unconfined. */
#pragma once

#include "policy/policy.h"

/* A key that is stricter than its default, or than a weaker layer had it; KEY_COUNT if there is none. */
enum key_id policy_tightened_key(struct arena *arena, const struct policy *policy);
