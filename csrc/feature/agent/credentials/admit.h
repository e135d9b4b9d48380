/* The entries of policy.credentials that keep an agent's keys and logins outside. */
#pragma once

#include "feature/agent/agent.h"
#include "feature/agent/config/trust.h"

/* The credential whose command is Claude's apiKeyHelper. */
#define HELPER_VARIABLE "CLAUDE_HELPER_KEY"

/* That setting, if it can be run outside; or NULL. The layers include the agent's defaults. */
const char *credentials_key_helper(const struct trust *trust, const struct layers *layers, struct admission *admission);
/* The policy has the agent's layers. Also notes the logins in the admission, and what has to enter in the host. */
const struct value *credentials_admit(const struct trust *trust, const struct policy *policy,
                                      struct admission *admission);
