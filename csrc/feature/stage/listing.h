/* Changes as plain data. */
#pragma once

#include "feature/stage/changes.h"

/* A list with an item for each row. Counting lines takes longer than all the rest. */
const struct value *listing_describe(struct stage *stage, const struct rows *rows, bool count_lines);
