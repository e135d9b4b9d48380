/* Each launch has a file in our state for as long as it runs or is being checked. See feature/aside/running.h. */
#pragma once

#include "host/walk.h"

#define RUNNING_FOLDER "running"

/* How the names of those files start: for this machine, and for one workspace on it. The time follows, in hex. */
const char *running_machine_prefix(struct host *host);
const char *running_prefix(struct host *host, const char *workspace);
/* Whether a file has changed since a launch began that is still running, in the directory or in one above it. */
bool changed_during_launch(struct host *host, const struct node *directory, const struct node *file);
