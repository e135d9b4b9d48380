/* What each side may say to the other. The names are those of version 1 of the Agent Client Protocol. */
#pragma once

#include "feature/agent/acp/wire.h"
#include "plan/plan.h"

enum { ACP_VERSION = 1 };

/* One message being judged. */
struct inspection {
  struct arena *arena; /* lasts as long as the message */
  const struct plan *plan;
  struct failure why;
};

/* The Plan's verdict on the file system as it is now, however long the agent has run. The path is absolute. */
struct verdict inspection_judge(const struct inspection *inspection, const char *path);

/* Both end with NULL. */
extern const char *const agent_methods[];  /* that the agent may call */
extern const char *const editor_methods[]; /* that the editor may call */

/* These take out of a message what may not pass, and fail if none of it may. `method` is NULL in a response. */
bool admit_from_agent(struct inspection *inspection, const char *method, json_object *message);
bool admit_from_editor(struct inspection *inspection, const char *method, json_object *message);
