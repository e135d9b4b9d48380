/* Most dotenv libraries pass over a file that they cannot read, and the program then fails for want of a variable. */
#pragma once

#include "plan/plan.h"
#include "sandbox/notes/scanner.h"

/* Has the scanner look for the names of the hidden env files, and of their variables. */
void env_notes_prepare(const struct plan *plan, struct scanner *scanner);
/* The hidden env file that the output of a failed command points to, or NULL. */
const char *env_file_missed(const struct plan *plan, const struct scanner *scanner);
/* What such a file is, and how the user opens it. */
const char *advice_on_env_file(const struct plan *plan, const char *path);
