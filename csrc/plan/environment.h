/* policy.env. Values are handled only here and only at launch, so that no Plan, status or log holds one. */
#pragma once

#include "plan/plan.h"

struct environment {
  struct strings kept;    /* NAME=value: what the backend is started with */
  struct strings added;   /* NAME=value: what enter sets, since it could subvert the backend */
  struct strings removed; /* names */
  struct strings cut;     /* NAME=value: those that are kept without a secret that they held */
};

void notice_overruled_variables(struct plan *plan);
bool environment_blocks(const struct policy *policy, const char *name);
/* What may enter of the value of a variable that is not blocked: the same pointer if all, or NULL if nothing. */
const char *environment_value(const struct plan *plan, const char *name, const char *value);
/* Whether a login in that variable would be taken out. */
bool environment_judges_value(const struct plan *plan, const char *name);
/* The setting to name for a variable that is blocked. */
enum key_id environment_key(const struct policy *policy, const char *name);
/* What the host or env.set has in a variable, without white space around it; NULL if that is nothing. Unlike
 * host_variable, this leaves no record that would travel with a job. */
const char *environment_secret(const struct plan *plan, const char *name);
/* The value of a credential, if a variable or the user's .npmrc is to supply it; or NULL. */
const char *environment_credential(const struct plan *plan, const struct credential *credential);
/* Fails for an env.set that cannot be expanded. */
bool environment_build(const struct plan *plan, struct environment *environment, struct failure *why);
/* What may enter of a value of $GIT_CONFIG_PARAMETERS; or NULL. */
const char *environment_git_parameters(const struct plan *plan, const char *value);
/* Whether a sandbox around ours supplies it. Its placeholder then stays, and its proxy does the rest. */
bool environment_has_placeholder(const struct plan *plan, const struct credential *credential);
