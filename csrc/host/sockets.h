/* The Unix sockets that exist on this machine now, for where they can only be closed by masks. */
#pragma once

#include "host/walk.h"

/* Every path that is found to lead to one, each once. The host remembers them, so that two Plans compare alike. */
const struct nodes *host_sockets(struct host *host);
