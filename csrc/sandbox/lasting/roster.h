/* What the holders say that they are running. */
#pragma once

#include "host/host.h"

/* A record for each sandbox that has run anything; with a name, for that one alone. It waits a second at most, and a
 * holder that has not answered by then has only "name", "pid" and "silent". */
const struct value *roster_read(struct host *host, const char *name);
/* The same for those of one workspace. */
const struct value *roster_of_workspace(struct host *host, const char *workspace);
