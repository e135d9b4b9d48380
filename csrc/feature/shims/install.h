/* Putting enter in the way of the programs that a Plan denies or replaces. Every backend has shims first on PATH; one
 * with mounts also covers the installed files. Nothing here does anything for a Plan without shims. */
#pragma once

#include "plan/plan.h"

/* enter's options. With `covers`, the backend must call shim_mounts too. */
bool shim_options(const struct plan *plan, bool covers, struct strings *options, struct failure *why);
/* Pairs of a file and the place where it is to be mounted, read-only and after everything else. */
bool shim_mounts(const struct plan *plan, struct strings *pairs, struct failure *why);
/* Has a directory in shims_root filled, unless it is there already. It goes once it has long been unused. */
typedef bool shims_filler(const void *context, const char *draft, struct failure *why);
bool shims_keep(const struct plan *plan, const char *directory, shims_filler *filler, const void *context,
                struct failure *why);
/* Whether a backend with mounts covers this installed file. */
bool shim_covers(const struct plan *plan, const char *file);
/* What a backend loses of policy.commands.deny, commands.extra, cooldown_days or net.mail; or NULL. */
const char *shim_loss(const struct plan *plan, enum key_id key, bool covers);
