/* policy.staged as the Plan has it. */
#pragma once

#include "plan/plan.h"

/* The directory of the workspace's stage, whether or not there is one. */
const char *stage_directory(const struct plan *plan);
