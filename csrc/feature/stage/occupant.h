#pragma once

#include "plan/plan.h"

struct occupant {
  const char *who, *cure;
};

/* What keeps the stage mounted. A single run is on no list. */
struct occupant find_occupant(const struct plan *plan);
