/* The files that instructions take in with @PATH. */
#pragma once

#include "base/text.h"

enum { DEEPEST_IMPORT = 5 };

/* As they are written, but for those in code. */
struct strings imports_in(struct arena *arena, const char *text);
