#pragma once

#include "feature/aside/baseline.h"

/* Those of the baseline's index, which is as `index` has it. They are remembered for a large one, since reading it
 * would cost more than all the rest of a call. */
struct strings gitlinks_of(const struct baseline *baseline, struct arena *arena, const struct version *index);
