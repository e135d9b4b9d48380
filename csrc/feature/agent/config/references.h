/* The user's own files that an agent may read, and what those need to have in sight: the programs of their MCP servers,
 * hooks and status line, what their instructions import, and where their skills are linked to. */
#pragma once

#include "feature/agent/agent.h"

struct references {
  struct strings readable, hidden; /* path entries */
};

/* The policy is the user's, before the agent is admitted. */
struct references agent_references(struct host *host, const struct policy *policy, const struct agent *agent);
