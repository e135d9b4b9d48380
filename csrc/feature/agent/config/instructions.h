#pragma once

#include "plan/plan.h"

/* A short account of the sandbox in Markdown, for a model to read. */
const char *instructions_text(const struct plan *plan);
/* Of a file with no record, such as release 0.1.0 left: all up to the end of such a text. NULL if it has none. */
const char *instructions_generated_part(struct arena *arena, const char *text);
