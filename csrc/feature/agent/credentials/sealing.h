/* Keeping the secrets in an agent's files sealed, or open where their login is off. */
#pragma once

#include "feature/agent/config/generated.h"

/* Converts the files that have been generated, and then those in the state, before the two are merged. Also
 * warns of each address in the project or the state to which the agent would send a placeholder in vain. */
bool sealing_update(struct agent_config *config, int state);
