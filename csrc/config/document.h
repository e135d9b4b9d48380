/* A config file as values, in the program. A file's name says whether they are JSON, which may have comments, or TOML.
 */
#pragma once

#include "base/failure.h"
#include "base/value.h"

bool document_is_json(const char *name);
bool document_is_toml(const char *name);
/* A map, which is empty for an empty text. `why` quotes none of the text. */
const struct value *document_read(struct arena *arena, const char *name, const char *text, struct failure *why);
const char *document_write(struct arena *arena, const char *name, const struct value *map);
const char *without_byte_order_mark(const char *text);
