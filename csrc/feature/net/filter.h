/* The filtered mode: pasta carries packets, and nftables in the sandbox's own namespace decides which. */
#pragma once

#include "backend/backend.h"

/* Whether this machine can do it. A connection is made through pasta to a socket of ours, once for each boot and
 * each change of routes. */
bool filter_prove(const struct plan *plan, const struct choice *choice, struct failure *why);

/* The file that holds the answer. It is written again whenever a route or one of the programs has changed. */
static inline const char *filter_record(const struct plan *plan) {
  return host_own(plan->host, BASE_STATE, "filter-proof");
}
