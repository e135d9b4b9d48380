/* The user's own files for an agent, read outside the sandbox and relieved of secrets. */
#pragma once

#include "feature/agent/agent.h"

struct agent_config {
  struct plan *plan;
  const struct admission *admission;
  const char *originals; /* the user's directory, or NULL */
  struct failure *why;
};

/* Has the file written in the state directory. That happens inside, where a planted link leads nowhere new. */
void config_add_file(const struct agent_config *self, const char *name, const char *text);
/* *text is NULL when the user has no such file. */
bool user_config_text(const struct agent_config *self, const char *name, const char **text);
/* A JSON object, which may have comments; an empty one when the user has no such file. */
bool original_json(const struct agent_config *self, const char *name, struct value **object);
/* A file, or each file of a directory. */
bool user_config_copy(const struct agent_config *self, const char *name);
