/* A process in a session of its own, which finishes the check if the supervisor is killed. */
#pragma once

#include "base/failure.h"
#include "feature/aside/running.h"
#include "os/process.h"

/* `channel` is the editor's, or -1. `lifeline` is a pipe that ends when no process of the call is left. */
bool guardian_start(struct process *guardian, struct host *host, struct baseline *baseline, struct running *running,
                    int channel, int lifeline, struct failure *why);
void guardian_dismiss(struct process *guardian);
/* Leaves it the rest of the search for repositories, and the file. */
void guardian_delegate(struct process *guardian);
