/* For a command about the workspace's files, which a person types or the editor drives with --from-editor. */
#pragma once

#include "app/invocation.h"

/* The editor sends a job on one line of stdin, for its policy and its question. Any content follows. */
struct editor_question {
  const struct value *asked; /* NULL if it is not the editor */
  struct buffer content;
};

/* From the editor's job, or else from config files and flags. */
const struct plan *driven_plan(struct invocation *invocation, struct editor_question *question, struct failure *why);
/* An operand as a path relative to the workspace, which is itself ""; or NULL. */
const char *driven_path(const struct invocation *invocation, const struct plan *plan, const char *operand,
                        struct failure *why);

/* Makes a change to the workspace, which the history then has under the name of the command. */
bool driven_change(const struct plan *plan, const char *command, const struct change_maker *maker);

/* Shows a count on stderr if the total is large. Call it with the total for `done` before any message. */
typedef void progress_function(size_t done, size_t total);
/* For the editor or a terminal; NULL if there is neither. */
progress_function *driven_progress(const struct invocation *invocation);
