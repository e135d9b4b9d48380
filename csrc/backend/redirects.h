#pragma once

#include "plan/plan.h"

/* enter's options that send tools elsewhere for each overlay that is not mounted. */
void redirect_options(const struct plan *plan, struct strings *options);
