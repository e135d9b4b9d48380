/* Two small processes for what a supervisor cannot find out or do by itself. A short command has neither.
 *
 * The standby acts when the supervisor is stopped or killed by a signal that cannot be caught: it has the command
 * stopped too, and restores the terminal.
 *
 * The bystander does nothing, in the supervisor's process group. A signal that it has had too was sent to the group. */
#pragma once

#include "os/process.h"
#include "sandbox/terminal.h"

/* `control` leads to the monitor. */
bool standby_start(struct process *standby, int control, const struct terminal *terminal);
bool bystander_start(struct process *bystander);
/* Takes the signal from it. Returns `otherwise` if it cannot say. */
bool bystander_had(struct process *bystander, int signal, bool otherwise);
