/* Finding a project's env files. The whole tree is searched now and then. In between, only the directories where such
 * files are likely get a look, and one is listed only if it has changed. */
#pragma once

#include "host/env_record.h"

/* The project's record, brought up to date and not yet saved. It looks at files directly, not through nodes. */
struct env_record env_search(struct host *host, const char *top);
