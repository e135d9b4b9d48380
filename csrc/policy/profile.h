#pragma once

#include "policy/layer.h"

/* The values that a profile stands for. The name is one of the schema's choices. */
const struct layer *profile_layer(struct arena *arena, const char *name);
