/* Reading JSON in the program, with json-c. Never linked into the editor's module. */
#pragma once

#include "base/failure.h"
#include "base/value.h"

/* The default is what Lua would make of the text, so that a setting means the same in both languages: keys are sorted,
 * a member that is null is left out, and {} is the empty list. */
struct json_options {
  bool comments, last_commas; /* are allowed; with comments, a text that has nothing else is like null */
  bool omits_empty;           /* {} is left out, like null */
  bool verbatim;              /* nothing is sorted or left out, and json_write gives back what was read */
  bool foreign;               /* for passing on: bytes that are not UTF-8 become U+FFFD, and controls are refused */
  size_t most_values;         /* 0 for a million */
  bool repeats_key;           /* set by json_read; the last one counts */
};

/* A bare null gives NULL. `options` may be NULL. */
bool json_read(struct arena *arena, const char *text, const struct value **value, struct json_options *options,
               struct failure *why);

/* The same as json-c's own tree, which the caller owns. Numbers keep their digits. A NUL must follow the text. */
struct json_object;
bool json_parse(struct arena *arena, const char *text, size_t length, const struct json_options *options,
                struct json_object **tree, struct failure *why);

/* As a file for people to read, with a line for each member. */
const char *json_indent(struct arena *arena, const struct value *value, struct failure *why);
