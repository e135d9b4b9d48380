/* git cannot change a file that a mount holds. A checkout says so among its other output and exits with 0, and the
 * version that stays then looks like a change of the user's. */
#pragma once

#include "feature/aside/baseline.h"
#include "plan/plan.h"

struct checkouts {
  int index;       /* as it was when the call began, since git replaces the file; or -1 */
  off_t log_start; /* the size of HEAD's reflog then */
};

struct checkouts checkouts_begin(const struct baseline *baseline);
/* Adds an alarm for the guarded files that git has left behind, and for those that it has then committed. */
void checkouts_end(struct checkouts *self, const struct baseline *baseline, const struct plan *plan,
                   struct strings *alarms);
