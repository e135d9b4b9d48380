#pragma once

#include "feature/agent/agent.h"

/* Commits carry the user's name and email, and git asks for no credential and no signature that it cannot have. */
void identity_furnish(struct plan *plan, const struct agent *agent);
