/* What tools leave in a home or in /tmp without being asked, and nobody would miss. */
#pragma once

#include <stdbool.h>

/* No pattern has more names than this. */
enum { DEEPEST_DROPPING = 4 };

/* The path is relative to the top of that place. */
bool is_dropping(const char *path, bool in_tmp);
/* Whether a file in ~/.config is named like a program's own state. */
bool looks_like_state(const char *name);
