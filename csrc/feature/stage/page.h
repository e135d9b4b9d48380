#pragma once

#include "base/value.h"

/* A line for each of the changes that `review list` reports. */
const struct value *review_page(struct arena *arena, const struct value *changes);
