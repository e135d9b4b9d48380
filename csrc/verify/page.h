#pragma once

#include "base/value.h"

const struct value *verify_page(struct arena *arena, const struct value *report);
