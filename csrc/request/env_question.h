/* Whether the editor asks about an env file that a command was refused. A yes is a grant; this keeps the rest. */
#pragma once

#include "plan/plan.h"

/* The files that the question is about, that one first. None if it has been answered, or no grant could open it. */
struct strings env_question(const struct plan *plan, const char *path);
/* Remembers that it has been answered for one file, or with NULL for the whole project. */
bool env_question_close(const struct plan *plan, const char *path, struct failure *why);
