/* policy.sockets under each backend. */
#pragma once

#include "backend/backend.h"
#include "plan/sockets.h"

/* For enter. */
void socket_options(const struct plan *plan, const struct backend *backend, struct strings *options);
/* The `narrows` of a backend that has no masks, as far as sockets go. */
const char *sockets_narrowing(const struct plan *plan, enum key_id key);
/* Which sockets stay in reach although the backend reports no loss; or NULL. NULL stands for one from Lua. */
const char *sockets_risk(const struct plan *plan, const struct backend *backend);
/* Whether that includes all of them, and whether it includes the abstract ones. */
bool sockets_stay_open(const struct plan *plan, const struct backend *backend);
bool abstract_sockets_stay_open(const struct plan *plan, const struct backend *backend);
