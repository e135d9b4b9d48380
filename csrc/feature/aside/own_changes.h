#pragma once

#include "feature/aside/baseline.h"
#include "host/host.h"

/* Takes into a baseline what the user is known to have changed since it began; see user_changes.h. */
void own_changes_apply(struct host *host, struct baseline *baseline);
