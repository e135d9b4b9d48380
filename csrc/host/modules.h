#pragma once

#include "host/host.h"
#include "policy/policy.h"

/* Loads sandbox.modules with Lmod. Afterwards the host has the environment that they made, PATH included. */
bool modules_load(struct host *host, const struct policy *policy, struct failure *why);
