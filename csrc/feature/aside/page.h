#pragma once

#include "base/value.h"

/* What has been set aside, from the records that `restore --json` prints. */
const struct value *aside_page(struct arena *arena, const struct value *records);
