#pragma once

#include "app/invocation.h"

/* The program's own and the features'. It ends with a NULL name. */
const struct command *all_commands(struct arena *arena);

extern const char exit_status_help[];
int print_help(struct arena *arena, const struct command *command);

/* For --name: has the name held, and sets what the policy takes from it. */
bool take_up_name(struct invocation *invocation, struct failure *why);
/* For --detach: calls the function on the invocation in a process that stays, and waits until the job has started. */
int detach(const struct invocation *invocation, int (*run)(const void *invocation));

/* Whether we run inside one of our sandboxes. */
bool is_inside_sandbox(struct arena *arena);

int command_run(struct invocation *invocation);
int command_shell(struct invocation *invocation);
int command_ps(struct invocation *invocation);
int command_stop(struct invocation *invocation);
int command_allow(struct invocation *invocation);
int command_trust(struct invocation *invocation);
int command_schema(struct invocation *invocation);
int command_hold(struct invocation *invocation);
int command_serve(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_why(struct invocation *invocation);
int command_verify(struct invocation *invocation);
/* Takes its job from the channel, and answers there. */
void verify_for_editor(const struct invocation *invocation);
int command_doctor(struct invocation *invocation);
int command_log(struct invocation *invocation);
int command_options(struct invocation *invocation);
int command_completion(struct invocation *invocation);
int command_manual(struct invocation *invocation);
