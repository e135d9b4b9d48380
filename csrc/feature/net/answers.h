/* The hosts that the user has allowed when asked. Each is a file in the state directory, named HOST:PORT. */
#pragma once

#include "plan/plan.h"
#include "policy/net_rule.h"

enum answer { ANSWER_NO, ANSWER_ONCE, ANSWER_BUFFER, ANSWER_PROJECT };

/* As the editor spells them. "buffer" is for a chat, or else for a named sandbox. */
extern const char *const answer_names[];

/* Where answers of one kind are kept, or NULL. */
const char *answers_directory(const struct plan *plan, enum answer answer);
bool answer_is_kept(struct arena *arena, const char *directory, const char *target);
enum answer answers_find(const struct plan *plan, const char *target);
/* The directory is that of answers_directory. */
bool answer_keep(struct arena *arena, const char *directory, const struct plan *plan, const char *target,
                 struct failure *why);
/* Drops the answers for all buffers of the editor that the host's conversation names. */
bool answers_forget(struct host *host, struct failure *why);
