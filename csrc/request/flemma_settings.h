/* Beside flemma.nvim: what it passes to a backend, as one more layer of ours. */
#pragma once

#include "plan/plan.h"

/* `ours` is the Plan of the layers beneath. `given` holds its switch, `enabled`, its `policy`, with rw_paths
 * resolved, and its `bwrap` options. The layer borrows from `given`, and lives in the Plan's arena. */
struct layer *flemma_settings_layer(const struct plan *ours, const struct value *given, struct failure *why);
