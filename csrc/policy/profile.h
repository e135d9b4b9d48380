#pragma once

#include "policy/layer.h"

/* What shells and toolchains need of a home directory: the ro_paths of hardened. */
extern const char *const hardened_dotfiles[];

/* The values that a profile stands for. The name is one of the schema's choices. */
const struct layer *profile_layer(struct arena *arena, const char *name);
