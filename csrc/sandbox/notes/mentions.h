#pragma once

#include "sandbox/notes/scanner.h"

/* The paths that an error line may be about, likeliest first. */
struct strings mentioned_paths(struct arena *arena, const struct suspect *suspect);
/* The directories that a shell command changes to, since its errors name files relative to those. */
struct strings mentioned_directories(struct arena *arena, const struct strings *command);
/* Whether the text has the word, other than as part of a longer name. */
bool has_word(const char *text, const char *word);
