/* The text of a uv.lock, as uv writes it. */
#pragma once

#include "base/text.h"

/* NAME=TIME for each package with a file from the day of the cutoff or later: a cutoff of its own that keeps it. */
struct strings uv_lock_exemptions(struct arena *arena, const char *lock, const char *cutoff);
/* The lock with the cutoffs that an earlier one had recorded, in place of its own. */
const char *uv_lock_restore_cutoffs(struct arena *arena, const char *lock, const char *earlier);
