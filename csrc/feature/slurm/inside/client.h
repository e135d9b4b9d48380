/* enter under the name of one of Slurm's programs. */
#pragma once

#include "base/arena.h"

/* Puts the request to the broker, and returns the exit status. */
int client_run(struct arena *arena, char **argv);

/* `mode` is "read", "truncate" or "append". */
int stream_open(const char *path, const char *mode);
