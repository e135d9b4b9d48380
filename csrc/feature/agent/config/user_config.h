/* The user's own files for an agent, read outside the sandbox and relieved of secrets. */
#pragma once

#include "feature/agent/config/generated.h"

/* The name is relative to the user's directory, or absolute. *text is NULL when the user has no such file. */
bool user_config_text(const struct agent_config *self, const char *name, const char **text);
/* A JSON object, which may have comments; an empty one when the user has no such file. */
bool original_json(struct agent_config *self, const char *name, struct value **object);
bool user_config_copy(struct agent_config *self, const char *name);
/* The files that an entry of `copies` stands for: itself, those in it, or those that fit the * in its last name. */
struct strings user_config_names(struct host *host, const char *originals, const char *entry);
