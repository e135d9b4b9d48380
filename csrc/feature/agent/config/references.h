/* The user's own files that an agent may read, and what those need to have in sight: the programs of their MCP servers,
 * hooks and status line, what their instructions import, and where their skills are linked to. */
#pragma once

#include "feature/agent/agent.h"
#include "feature/agent/config/trust.h"

struct references {
  struct strings readable, hidden; /* path entries */
};

/* `run_outside` is a command of the settings that the agent need not see; or NULL. */
struct references agent_references(const struct trust *trust, const struct agent *agent, const char *run_outside);
