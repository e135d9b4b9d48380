/* A call while it runs: its streams, signals and time limit, and the frames to enter and to the holder. */
#pragma once

#include "sandbox/call.h"
#include "sandbox/notes/scanner.h"

/* Opens the call's own sandbox, unless it has a door. Failures go into the outcome, and the other two still follow. */
struct supervisor *supervisor_open(struct call *call);
/* Starts the command, and stays until no process of it is left. */
void supervisor_run(struct supervisor *self, struct scanner *scanner);
void supervisor_close(struct supervisor *self);
