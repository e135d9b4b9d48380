/* The editor guard's rules for the places that a Neovim loads code from. */
#pragma once

#include "plan/plan.h"

void guard_editor_runtime(struct plan *plan);
