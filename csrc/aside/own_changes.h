#pragma once

#include "aside/baseline.h"
#include "plan/host.h"

/* Takes into a baseline what the user is known to have changed since it began; see launch/vouch.h. */
void own_changes_apply(struct host *host, struct baseline *baseline);
