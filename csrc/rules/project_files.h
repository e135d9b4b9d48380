/* What editors, shells and agents run or obey when they are started in a project. */
#pragma once

#include "plan/plan.h"

void guard_project_files(struct plan *plan);
/* The built-in names that it guards, relative to the top of a project. */
struct strings project_file_names(struct arena *arena);
/* What kind of file the path is or lies in, at any depth; or NULL. It starts with a slash. */
const char *project_file_label(const char *path);
