/* Finding programs to run outside the sandbox, and never where a command could have put one. */
#pragma once

#include "plan/plan.h"

/* These give NULL when there is none. */
const char *program_on_path(const struct plan *plan, const char *name);
/* In another list like PATH. */
const char *program_search(const struct plan *plan, const char *directories, const char *name);
/* For a setting that holds a name or an absolute path. `install` says what to do when it is missing. */
const char *program_named_by(const struct plan *plan, enum key_id key, const char *install, struct failure *why);
/* For a file that such a program is to read: whether commands can write it, or a link on the way to it. */
bool file_could_be_changed(const struct plan *plan, const char *path);
/* PATH for such a program, which may look up others. */
const char *path_without_planted(const struct plan *plan);
/* All of our variables for one, with that PATH, and with nothing else that would have it load a command's code. */
struct strings variables_without_planted(const struct plan *plan);
