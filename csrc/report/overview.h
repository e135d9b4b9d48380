/* What is protected and what is at risk, in the sentences that status opens with. */
#pragma once

#include "backend/registry.h"

/* Adds the lists "protected" and "at_risk" to a status report that has its "risks" and "variables_removed". */
void overview_describe(struct value *status, const struct plan *plan, const struct selection *selection);
