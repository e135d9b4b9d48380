#pragma once

#include "base/arena.h"

/* SHA-256 of the text, as `digits` hexadecimal digits (at most 64). */
const char *digest(struct arena *arena, const char *text, size_t digits);
