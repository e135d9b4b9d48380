#pragma once

#include "backend/setup.h"

/* In a user namespace root's files belong to nobody, and ssh refuses to include such a file. This adds the
 * bwrap arguments that cover each one with an identical copy of the user's own. */
void ssh_config_rebind(struct setup *setup);
