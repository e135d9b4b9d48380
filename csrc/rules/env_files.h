/* The secrets guard's part in the project itself: env files that git does not track are hidden. */
#pragma once

#include "plan/plan.h"

/* After the grants that the user lists. */
void hide_env_files(struct plan *plan);
/* Whether a search would find what it found for this Plan. The Plan does not rely on the directories that were
 * searched, since other files come and go there all the time. */
bool env_files_are_current(const struct plan *plan);
/* The rule for a file that comes while a sandbox runs, if its name and the policy would have it hidden; or NULL. */
const struct rule *env_file_rule(const struct plan *plan, const char *path);
/* Those that the guard hides, in path order. */
struct strings hidden_env_files(const struct plan *plan);
