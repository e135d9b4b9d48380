/* The deny list in each agent's own language, laid over the user's settings. */
#pragma once

#include "agent/originals.h"

bool settings_format_exists(const char *name);
bool settings_furnish(const struct furnishing *self);
