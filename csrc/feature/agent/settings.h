/* The deny list in each agent's own language, laid over the user's settings. */
#pragma once

#include "feature/agent/user_config.h"

bool settings_format_exists(const char *name);
bool settings_write(const struct agent_config *self);
