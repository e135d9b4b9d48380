/* An entry of a protecting list that names nothing is usually a path that does not exist yet. When it is plainly a
 * typo instead, it protects nothing and nobody would know, so it is an error. */
#pragma once

#include "plan/plan.h"

bool check_for_typos(struct plan *plan, struct failure *why);
