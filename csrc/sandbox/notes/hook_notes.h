/* Git's hooks run outside the sandbox, so the programs that install them have to as well. */
#pragma once

#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

/* Names the command for the user to run. It goes by the refusals, notes and alarms that the outcome has. */
void hook_notes(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                struct outcome *outcome);
