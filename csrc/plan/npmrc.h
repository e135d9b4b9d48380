/* The user's .npmrc, in which `npm login` stores a token for each registry. */
#pragma once

#include "plan/plan.h"

/* It need not exist. */
const struct node *npmrc_file(const struct plan *plan);
/* How its lines start for one of a credential's hosts: "//registry.npmjs.org/". */
const char *npmrc_registry(struct arena *arena, const char *host);
/* The token for that host as it is written, which may be a reference to a variable; or NULL. */
const char *npmrc_token(const struct plan *plan, const char *host);
