/* A Plan whose root is a container's image. */
#pragma once

#include "plan/plan.h"

bool policy_runs_gvisor(const struct policy *policy);
