/* The deny list in each agent's own language, laid over the user's settings. */
#pragma once

#include "feature/agent/config/user_config.h"

bool settings_format_exists(const char *name);
bool settings_write(struct agent_config *self);
