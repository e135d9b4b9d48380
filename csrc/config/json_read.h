/* Reading JSON in the program, with lua-cjson. Never linked into the editor's module. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

/* A bare null gives NULL. `members`, if given, counts the members of all objects. */
bool json_read(struct arena *arena, const char *text, const struct value **value, size_t *members, struct failure *why);
