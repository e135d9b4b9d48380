/* What a backend can give of policy.net, and what the fallback makes of the rest. */
#pragma once

#include "backend/backend.h"

/* Settles the Plan's mode for this backend. `claimed` says that one registered from Lua enforces the mode itself.
 * It fails where a fallback is needed and none is allowed. */
bool network_settle(struct plan *plan, const struct choice *choice, bool claimed, struct failure *why);
/* Adds the warning about a fallback, once the backend has been chosen. */
void network_warn(struct plan *plan);

/* enter's options for the proxy, and the bwrap arguments that those rest on. */
void network_options(const struct plan *plan, struct strings *options);
bool network_mounts(const struct plan *plan, struct strings *argv, struct failure *why);
