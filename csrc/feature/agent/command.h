/* What `agent` and `acp` share. */
#pragma once

#include "app/invocation.h"
#include "feature/agent/agent.h"

/* As invocation_request, for an agent that is about to talk to its model. The invocation's context is then its
 * admission, if one was named. `program` may be NULL for the agent's own. */
bool agent_request(struct invocation *invocation, const char *program, struct request *request, struct failure *why);
int command_acp(struct invocation *invocation);
