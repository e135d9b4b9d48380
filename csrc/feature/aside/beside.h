/* The linked worktrees that lie beside the workspace, where no search goes. A command may remove one, so it can also
 * make the repository forget it, and the next command would find it unguarded. */
#pragma once

#include "feature/aside/baseline.h"
#include "host/host.h"

/* Remembers those that the baseline has, and adds those that an earlier one had. */
void beside_recall(struct baseline *baseline, struct host *host);
