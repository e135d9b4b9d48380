/* Unix sockets with a name. */
#pragma once

#include "base/arena.h"

/* Calls bind or connect for a path of any length. */
bool socket_reach(struct arena *arena, int socket, const char *path, bool binds);
