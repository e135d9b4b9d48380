/* Rewriting TOML, with toml11. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The text without comments, and without each setting for which `objects` is true of its "KEY=" or of a string in its
 * value. The caller frees it. NULL if the text is not TOML; `line` then says where, or is 0. */
char *toml_filter(const char *text, bool (*objects)(const void *context, const char *text), const void *context,
                  size_t *line);
