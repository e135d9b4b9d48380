/* policy.commands and policy.cooldown_days. */
#pragma once

#include "policy/policy.h"
#include "shell/deny.h"

struct deny_list deny_list_of(struct arena *arena, const struct policy *policy);
/* The setting behind a denial of this category. */
enum key_id denial_key(const char *category);
/* Whether any of the keys is set, so that a launch needs shims. */
bool policy_denies_commands(const struct policy *policy);
