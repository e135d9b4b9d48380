#pragma once

#include "plan/plan.h"

/* A short account of the sandbox in Markdown, for a model to read. */
const char *instructions_text(const struct plan *plan);
