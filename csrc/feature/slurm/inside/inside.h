/* What enter does for Slurm, inside the sandbox. */
#pragma once

#include "inside/enter.h"

/* Whether enter was started under the name of one of Slurm's programs. */
bool stand_in_is_meant(const char *called);
/* Puts the request to the broker, and returns the exit status. */
int stand_in_run(struct arena *arena, char **argv);

/* Runs a backend with signals blocked. Slurm signals every process of a job, and a backend that died of one would take
 * the command with it. This alone runs outside. */
_Noreturn void task_shield(char **argv);
/* Opens a job's files and lifts the shield, or exits. Returns the command, which for a script is its interpreter's. */
const char *const *task_prepare(struct arena *arena, const struct options *options);
