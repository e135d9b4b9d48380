/* The user's own files for an agent, read outside the sandbox and relieved of secrets. */
#pragma once

#include "feature/agent/agent.h"

struct furnishing {
  struct plan *plan;
  const struct admission *admission;
  const char *originals; /* the user's directory, or NULL */
  struct failure *why;
};

/* Has the file written in the state directory. That happens inside, where a planted link leads nowhere new. */
void furnish_file(const struct furnishing *self, const char *name, const char *text);
/* *text is NULL when the user has no such file. */
bool original_text(const struct furnishing *self, const char *name, const char **text);
/* A JSON object, which may have comments; an empty one when the user has no such file. */
bool original_json(const struct furnishing *self, const char *name, struct value **object);
/* A file, or each file of a directory. */
bool original_copy(const struct furnishing *self, const char *name);
