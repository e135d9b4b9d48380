/* Brings an agent's state directory up to date, from outside. The agent can have put anything there, so every name is
 * reached by descriptor and through no link, and what is read there only ever goes back there. */
#pragma once

#include "feature/agent/config/generated.h"

/* Calls `generate` and applies the result, while other launches of this agent wait. `state` is the host's path. */
bool store_update(struct agent_config *config, const char *state, bool (*generate)(struct agent_config *config));
