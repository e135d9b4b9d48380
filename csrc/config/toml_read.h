/* Reading TOML, with toml11. */
#pragma once

#include "base/value.h"

/* Numbers, dates and times keep their TOML in `literal`. NULL if the text is not TOML; `line` then says where, or is
 * 0. */
const struct value *toml_read(struct arena *arena, const char *text, size_t *line);
