#pragma once

#include "policy/policy.h"

/* What tools.auto_approve says of one tool; `beneath` is the same policy without frontmatter.
 * { listed = "config" | "frontmatter", removed, assigned, configured, callback, modules } */
const struct value *approval_facts(struct arena *arena, const struct policy *policy, const struct policy *beneath,
                                   const char *tool);
