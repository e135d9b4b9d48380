#pragma once

#include "plan/plan.h"

struct output_place {
  const char *real, *seen; /* on the host, and from inside */
};

/* Where the editor is to save a long output so that a command can read it: at `wanted` if the sandbox sees that,
 * and else under the same name in its private /tmp, or among the conversation's files. The directory exists afterwards.
 * Without `mounts_tmp`, the backend shows the private /tmp where it is on the host. */
bool plan_place_output(const struct plan *plan, const char *wanted, bool mounts_tmp, struct output_place *place,
                       struct failure *why);
