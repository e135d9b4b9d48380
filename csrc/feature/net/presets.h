/* Leading git, gh, glab and npm to a credential's placeholder, where its variable alone is not enough. */
#pragma once

#include "backend/setup.h"

bool presets_prepare(struct setup *setup, struct failure *why);
void presets_list_inputs(const struct plan *plan, struct strings *paths);
