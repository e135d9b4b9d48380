/* A value for people to read. */
#pragma once

#include "base/value.h"

/* "a, b" for a list, "key = value" for a map's members, and "none" for either when it is empty. Only what is nested
 * has brackets. If `exact`, strings are quoted, so that different values never read alike. */
const char *value_in_words(struct arena *arena, const struct value *value, bool exact);
