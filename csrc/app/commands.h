/* The program's subcommands and options, and a feature's part in them. See features.def. */
#pragma once

#include "sandbox/job.h"

struct invocation;

/* Options that several commands take. */
enum option_group {
  OPTIONS_POLICY = 1,
  OPTIONS_REPORT = 2,
  OPTIONS_JOB = 4, /* this and the next are for the editor's use */
  OPTIONS_EDITOR = 8,
  OPTIONS_NAME = 16,
};

struct command {
  const char *name, *operands;
  const char *help; /* NULL for one that only the editor or the build calls */
  unsigned options;
  size_t fewest, most; /* operands */
  int (*run)(struct invocation *invocation);
  const char *verbs;                              /* what its first operand can be, separated by spaces; or NULL */
  const char *(*list_verbs)(struct arena *arena); /* the same, where they come from a table */
};

struct option {
  const char *name, *argument, *help;
  unsigned group;         /* that a command has to have; or 0 */
  const char *command;    /* with no group, the one command that takes it; with one, a command that does not */
  size_t field;           /* of the invocation, which takes its values; or 0 */
  struct strings *values; /* where a feature's option has them instead */
  const char *(*list_values)(struct arena *arena); /* for completion, separated by spaces; may be NULL */
};

struct change_maker {
  bool (*make)(void *context);
  void *context;
};

/* Each member may be NULL. */
struct feature_commands {
  const struct command *commands; /* both end with a NULL name */
  const struct option *options;
  /* Adds to the layers that config files and flags have given. */
  bool (*add_layers)(struct invocation *invocation, struct host *host, struct layers *layers, struct failure *why);
  /* Builds whatever a Plan needs and a launch would not make. It may take minutes. */
  bool (*provide)(const struct plan *plan, struct failure *why);
  /* The folder that `log` is to read, if the feature's options name one; else NULL. */
  const char *(*log_folder)(void);
  const char *(*version_line)(struct invocation *invocation);
  /* Has a subcommand's change to the workspace made, and keeps a record of it. At most one feature has this. */
  bool (*record_change)(const struct plan *plan, const char *command, const struct change_maker *maker);
};

#define COMMANDS(name) extern const struct feature_commands name##_commands;
#include "features.def"

extern const struct feature_commands *const feature_commands[]; /* NULL-terminated */

#define feature_commands_each(each) for (const struct feature_commands *const *each = feature_commands; *each; each++)

/* The program's own and the features'. It ends with a NULL name. */
const struct option *all_options(struct arena *arena);
bool option_applies(const struct option *option, const struct command *command);
