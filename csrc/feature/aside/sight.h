/* A later launch shows the repositories that this one's remotes and alternates name. So a command may not name one
 * that it cannot see. */
#pragma once

#include "feature/aside/baseline.h"

/* For git_sight; the context is a baseline. */
bool names_unseen_objects(const void *context, struct arena *scratch, const char *path);
