/* What a backend can give of policy.net, and what the fallback makes of the rest. */
#pragma once

#include "backend/backend.h"

/* The Plan with its mode settled for this backend, and a warning of any fallback; NULL where a fallback is needed and
 * none is allowed. `claimed` says that a backend registered from Lua enforces the mode itself. */
const struct plan *network_settle(const struct plan *plan, const struct choice *choice, bool claimed,
                                  struct failure *why);
