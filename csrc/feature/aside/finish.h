/* The last check of a launch, by its supervisor or by whoever has to do it instead. */
#pragma once

#include "feature/aside/running.h"

/* Adds the alarms for all that has been set aside in the workspace since a time, by whichever check. */
void finish_announce(struct host *host, const struct baseline *baseline, long long since, struct strings *alarms);
/* Checks in the supervisor's place, and logs what comes of it. `until` is when the command was last known to run,
 * or 0 for just now. */
struct strings finish_instead(struct host *host, struct baseline *baseline, long long until);
/* Finishes the checks that a crash has left. Returns whether there were any. */
bool finish_abandoned(struct host *host);
