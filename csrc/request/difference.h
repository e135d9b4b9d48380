#pragma once

#include "plan/plan.h"

/* One line for each way in which `policy` is, or might be, looser than the Plan beneath it. Trust records
 * hold these lines, so their text is fixed. `in_words`, unless NULL, gets the same without JSON. */
struct strings plan_difference(const struct plan *beneath, const struct policy *policy, struct strings *in_words);
