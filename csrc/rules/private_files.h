/* What stays out of reach within a directory that is revealed as a whole. */
#pragma once

#include "plan/plan.h"

/* Among the entries of a directory of scripts or functions: .env, a history, token.json. Programs stay. */
void withhold_private_files(struct plan *plan, const struct node *directory);
/* The data of Homebrew's servers, and the variables that people store in an environment of conda's or Python's. */
void withhold_installation_data(struct plan *plan, const struct node *prefix);
