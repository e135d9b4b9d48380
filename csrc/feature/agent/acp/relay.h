/* The process that stands between the editor and the agent, and carries their messages through the filter. It is apart
 * from the supervisor, since it parses what comes from inside. */
#pragma once

#include "os/process.h"
#include "plan/plan.h"

/* Hands our stdin and stdout to the relay, and puts pipes to it in their place. */
bool acp_relay_start(struct process *relay, const struct plan *plan, struct failure *why);
/* Closes those pipes, and gives it a moment to deliver the rest. Fails if it has died. */
bool acp_relay_finish(struct process *relay, struct failure *why);
