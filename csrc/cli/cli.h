#pragma once

#include "feature/agent/agent.h"
#include "sandbox/job.h"

/* A command line, parsed. Each option's values are in the order given; a flag collects its own name. */
struct invocation {
  struct arena *arena;
  const char *program; /* our absolute path */
  struct strings profile, config, quiet, backend, project_dir, set, json, limit, help, job, from_editor;
  struct strings staged, force, unfold, id, slurm;
  struct strings agent, reset, autonomous;
  struct strings rebuild;
  struct strings operands;
  const char *agent_program;         /* in place of the agent's own; or NULL */
  const struct admission *admission; /* of the agent, once the request is made; or NULL */
};

enum option_group {
  OPTIONS_POLICY = 1,
  OPTIONS_REPORT = 2,
  OPTIONS_LOG = 4,
  OPTIONS_EDITOR = 128,
  OPTIONS_JOB = 8, /* for the editor's use */
  OPTIONS_REVIEW = 256,
  OPTIONS_AGENT = 512,
  OPTIONS_IMAGE = 1024,
};

struct command {
  const char *name, *operands;
  const char *help; /* NULL for one that only the editor or the build calls */
  unsigned options;
  size_t fewest, most; /* operands */
  int (*run)(struct invocation *invocation);
  const char *verbs; /* what its first operand can be, separated by spaces; or NULL */
};

struct option {
  const char *name, *argument, *help;
  unsigned group;
  size_t field;
};

extern const struct command commands[]; /* both end with a NULL name */
extern const struct option options[];

extern const char exit_status_help[];

bool option_applies(const struct option *option, const struct command *command);
bool invocation_parse(struct invocation *invocation, const struct command *command, char **words, struct failure *why);
/* The last value of an option, or NULL. */
const char *option_value(const struct strings *values);
/* The machine and the layers, from config files and flags, or from the editor's job. */
bool invocation_layers(const struct invocation *invocation, struct host **host, struct layers *layers,
                       struct failure *why);
/* A job's text, or the path of a file that holds it. */
bool job_read(struct arena *arena, const char *text, const struct value **encoded, struct failure *why);
/* The policy that the flags ask for, with its Plan built. */
bool invocation_request(struct invocation *invocation, struct request *request, struct failure *why);
/* An absolute path for one that was given on the command line; NULL if the working directory is gone. */
const char *invocation_path(const struct invocation *invocation, const char *path);

enum { EDITOR_FD = 3 };
/* The next message from the editor, or NULL when it is gone. */
const char *editor_line(struct arena *arena);

/* Evaluates config files in a child process. */
struct evaluator forking_evaluator(struct arena *arena);

/* Prints one inert line on stderr, and returns the status. */
int complain(struct arena *arena, int status, const char *message);
/* Prints on stdout; returns the status, or failure if that did not work. */
int print(const char *text, int status);
int print_json(struct arena *arena, const struct value *value, int status);
int print_help(struct arena *arena, const struct command *command);

/* Names the image that the config files call for. Runs no podman, and a failure is told in the line. */
const char *image_version_line(struct invocation *invocation);

/* Runs a command for a person. `ready` is the job's, for when an agent is admitted. */
int run_request(const struct invocation *invocation, struct request *request, struct strings command,
                bool (*ready)(const struct job *job, struct failure *why));
bool ready_for_agent(const struct job *job, struct failure *why);
/* The same for an agent that is about to talk to its model. */
bool ready_for_model(const struct job *job, struct failure *why);

int command_acp(struct invocation *invocation);
int command_agent(struct invocation *invocation);
int command_run(struct invocation *invocation);
int command_shell(struct invocation *invocation);
int command_slurm_job(struct invocation *invocation);
int command_status(struct invocation *invocation);
int command_why(struct invocation *invocation);
int command_verify(struct invocation *invocation);
int command_doctor(struct invocation *invocation);
int command_review(struct invocation *invocation);
int command_restore(struct invocation *invocation);
int command_image(struct invocation *invocation);
int command_log(struct invocation *invocation);
int command_options(struct invocation *invocation);
int command_completion(struct invocation *invocation);
int command_manual(struct invocation *invocation);
int command_evaluate(struct invocation *invocation);
