/* The filtered mode: pasta carries packets, and nftables in the sandbox's own namespace decides which. */
#pragma once

#include "backend/backend.h"

/* Whether this machine can do it. A connection is made through pasta to a socket of ours, once for each boot and
 * each change of routes. */
bool filter_prove(const struct plan *plan, const struct choice *choice, struct failure *why);
