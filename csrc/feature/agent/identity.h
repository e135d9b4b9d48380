#pragma once

#include "feature/agent/agent.h"

/* Commits carry the user's name and email, and git asks for no credential and no signature that it cannot have. */
void identity_add(struct plan *plan, const struct agent *agent);
