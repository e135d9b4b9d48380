/* The ways in which programs spell the awkward bytes of a path. */
#pragma once

#include "base/text.h"

/* Reads backslash escapes, as in C, Python, Rust, Go and zsh. Text in which a backslash is anything else comes back as
 * it is. With `bytes`, \xHH is a byte even where that does not make UTF-8. */
const char *escapes_read(struct arena *arena, const char *text, bool bytes);
/* Reads a shell word of several quoted pieces, or of $'...', as in '/a/'$'\303\251''.txt'. Returns its end, or NULL. */
const char *escapes_read_word(struct arena *arena, const char *text, const char **word);
