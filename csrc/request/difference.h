#pragma once

#include "plan/plan.h"

/* One line for each way in which `policy` is, or might be, looser than the Plan beneath it. */
struct strings plan_difference(const struct plan *beneath, const struct policy *policy);
