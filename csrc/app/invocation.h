/* One run of the program: its command line, the request that this makes, and its output. */
#pragma once

#include "app/commands.h"

/* Each option's values are in the order given; a flag collects its own name. */
struct invocation {
  struct arena *arena;
  const char *program; /* our absolute path */
  struct strings profile, config, quiet, backend, project_dir, set, staged, json, limit, help, job, from_editor;
  struct strings name, detach, names, watch;
  struct strings always, publish, ssh, read, list, revoke, save, yes, digest;
  struct strings operands;
  size_t after_dashes; /* how many of them followed "--" */
  /* For the sandbox_spec, from a feature's add_layers. */
  bool (*ready)(const struct sandbox_spec *spec, struct failure *why);
  const void *context;
  bool runs_agent;                 /* see exec_spec */
  struct inheritance *inheritance; /* likewise */
  /* For a lasting sandbox: */
  const char *conversation;
  enum standing standing;
  int owner;
};

/* For completion: what has the shell ask for the names of the open sandboxes. */
const char *sandbox_names(struct arena *arena);
bool invocation_parse(struct invocation *invocation, const struct command *command, char **words, struct failure *why);
struct strings *option_values(struct invocation *invocation, const struct option *option);
/* Whether any option bears on the policy. */
bool invocation_sets_policy(struct invocation *invocation);
/* The last value of an option, or NULL. */
const char *option_value(const struct strings *values);
/* The machine and the layers, from config files and flags, or from the editor's job. */
bool invocation_layers(struct invocation *invocation, struct host **host, struct layers *layers, struct failure *why);
/* A job's text, or the path of a file that holds it. */
bool job_read(struct arena *arena, const char *text, const struct value **encoded, struct failure *why);
/* The policy that the flags ask for, with its Plan built. */
bool invocation_request(struct invocation *invocation, struct request *request, struct failure *why);
/* The same for a subcommand that launches nothing, and so goes on when the project's file is refused, or
 * has an error. */
bool invocation_inquiry(struct invocation *invocation, struct request *request, struct failure *why);
/* An absolute path for one that was given on the command line; NULL if the working directory is gone. */
const char *invocation_path(const struct invocation *invocation, const char *path);

enum { EDITOR_FD = 3, EDITOR_OWNER_FD /* a pipe that ends with the editor */ };
/* The next message from the editor, or NULL when it is gone. */
const char *editor_line(struct arena *arena);

/* Evaluates config files in a child process. */
struct evaluator forking_evaluator(struct arena *arena);
int command_evaluate(struct invocation *invocation);

/* Prints one inert line on stderr, and returns the status. */
int complain(struct arena *arena, int status, const char *message);
/* Prints on stdout; returns the status, or failure if that did not work. */
int print(const char *text, int status);
int print_json(struct arena *arena, const struct value *value, int status);

/* Has each feature build what the Plan needs. */
bool plan_provide(const struct plan *plan, struct failure *why);
/* Chooses a backend, runs the job, and tells a person what became of it. These return an exit status. */
int run_confined(struct arena *arena, struct job *job);
int run_request(const struct invocation *invocation, struct request *request, struct strings command);
/* Gives the request a lasting sandbox that ends with this process, under the first free name that starts so. Without
 * one, a launch still works. */
bool own_a_name(struct invocation *invocation, struct request *request, const char *stem, struct failure *why);
int report_to_terminal(struct arena *arena, const struct outcome *outcome);
