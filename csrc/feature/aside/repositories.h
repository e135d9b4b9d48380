/* Finding the git directories in a workspace, and making subjects of what git obeys in each. A shell prompt runs git
 * wherever the user goes, so it does not matter whether the index names them. */
#pragma once

#include "feature/aside/baseline.h"

/* Budgets, in directories; 32 entries count as one more. */
enum { BRIEF_SEARCH = 64, LONG_SEARCH = 5000, LONGEST_SEARCH = 100000 };

enum search { SEARCH_BEFORE, SEARCH_AFTER };

/* Returns whether the budget was enough. Before a run, what is found is the user's. `scratch` holds nothing after. */
bool repositories_search(struct baseline *baseline, struct arena *scratch, enum search when, long budget);
/* For one that is known to be there. */
void repositories_add(struct baseline *baseline, struct arena *scratch, enum search when, const char *path);
/* For a worktree's .git, before a run, whether or not it is there. */
void repositories_watch(struct baseline *baseline, struct arena *scratch, const char *path);
/* Whether it is a .git that a command may take away along with its worktree. */
bool is_removable_pointer(const struct subject *subject);
/* Where a .git file or link leads, if we keep an eye on that or no command can change it; else NULL. With `dangling`,
 * says whether it leads nowhere. */
const char *pointer_target(const struct baseline *baseline, struct arena *scratch, const char *path, bool *dangling);
