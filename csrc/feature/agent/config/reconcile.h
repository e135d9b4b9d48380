/* What one file of an agent's state should hold now. Nothing here touches a file. */
#pragma once

#include "feature/agent/config/generated.h"

struct reconciled {
  const char *text;
  const char *loss; /* why some of the agent's version is not in it, as the end of a sentence; or NULL */
};

/* `last` is what was generated before, or NULL if that is not known. */
struct reconciled reconcile(const struct agent_config *self, const struct generated_file *file, const char *last,
                            const char *agents);
