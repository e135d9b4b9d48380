/* One command to run, and what became of it. */
#pragma once

#include "backend/registry.h"
#include "config/files.h"
#include "request/request.h"

/* What a caller is to the lasting sandbox that its host names, and so what its policy means there. */
enum standing {
  STANDING_APART,   /* it opens a sandbox of its own */
  STANDING_PLAIN,   /* it comes from config files alone, so a sandbox that is stricter will do */
  STANDING_EXACT,   /* options ask for this very one */
  STANDING_OWNER,   /* the name is the caller's own, and follows it */
  STANDING_ADOPTED, /* it was taken from the holder */
};

/* What a sandbox is opened with. */
struct sandbox_spec {
  struct request *request;
  struct selection selection; /* with no builtin, commands are already wrapped or are to run unconfined */
  int channel;                /* to the editor, whose closing it cancels a call; or -1 */
  /* Called once the backend is chosen, to add files, links and variables to each Plan or to refuse it; or NULL. */
  bool (*ready)(const struct sandbox_spec *spec, struct failure *why);
  const void *context;
  const struct value *additions; /* what that has added, for a holder */
  const char *session;           /* of the sandbox on whose behalf this one runs; or NULL */
  struct evaluator evaluator;    /* for the admin floor, should the Plan come from a holder */
  enum standing standing;
  int owner; /* for an owner: a pipe at whose end the name is given up */
};

/* What is run in it. */
struct exec_spec {
  struct strings command;
  struct strings task;      /* enter's options for a file tool, in place of a command; or for a feature */
  struct strings variables; /* NAME=value, set inside */
  const char *directory;
  double timeout;            /* in seconds; 0 for none */
  const struct value *audit; /* what the caller wants in the log: tool, id, command, approved_by */
  /* A job that stays. Its outcome goes down the channel as it starts, and from then on it has only its output file. */
  bool background;
  bool is_agent; /* it runs commands of its own, which nobody looks at */
  /* What becomes of our signals. The last two are for a caller that signals, and ends, all processes by itself. */
  enum { SIGNALS_RELAYED, SIGNALS_TO_COMMAND, SIGNALS_IGNORED } signals;
  struct inheritance *inheritance; /* for a command that takes our place in a shell's eyes; else NULL */
};

/* One command, and its sandbox. */
struct job {
  struct sandbox_spec sandbox;
  struct exec_spec exec;
};

struct refusal {
  const char *kind; /* "write", "read" or "network" */
  const char *target, *rule;
  bool grantable;
};

/* A connection that policy.net turned away. */
struct blocked {
  const char *target, *rule;
  const char *cure; /* an entry for policy.net.except, or NULL */
};

struct outcome {
  const char *error; /* why the command never started or had to be stopped, or NULL */
  int code, signal, leftovers;
  bool started, timed_out, cancelled;
  bool backend_failed; /* it ended by itself before the command started */
  bool unrecorded;     /* it was not started, because it could not have been undone and nobody had looked at it */
  const char *changes; /* to the workspace, in one line; or NULL */
  const char *entry;   /* of the history, which has them */
  int job;             /* its number, if it is one that stays */
  const char *output;  /* and its file */
  LIST(struct refusal) refusals;
  LIST(struct blocked) blocked; /* these join the refusals afterwards */
  struct strings notes;         /* for the model */
  struct strings alarms;        /* for the user, at once: protected names that changed */
};

/* Runs a command from start to finish: logs, prepares, supervises, checks and explains. */
struct outcome job_run(const struct job *job);
/* Calls `ready`, and notes what it adds. */
bool job_complete(struct sandbox_spec *spec, struct failure *why);
/* Whether it is a file tool's task that changes nothing. */
bool exec_only_reads(const struct exec_spec *exec);
/* How the editor hands a job to the supervisor. `details` holds command, task, variables, directory, timeout,
 * background, shared, audit and additions. */
const char *job_encode(struct request *request, const struct choice *choice, const struct value *details);
/* The start of an argv that runs a job, up to and including "--". It holds no value of env.set. */
bool job_argv(const struct request *request, const char *job, struct strings *argv, struct failure *why);
/* Keeps a job in a file of the conversation's. Returns its path, or NULL. */
const char *job_save(struct host *host, const char *job, struct failure *why);
/* The admin floor is read afresh, whatever the job says. So are the grants, by the two that follow. */
struct host *job_decode_settings(struct arena *arena, const struct value *encoded, const char *program,
                                 const struct evaluator *evaluator, struct layers *layers, struct failure *why);
bool job_decode(struct arena *arena, const struct value *encoded, const char *program,
                const struct evaluator *evaluator, struct job *job, struct failure *why);
/* Whether two encoded jobs differ only in what is to be run. */
bool job_same_settings(const struct value *a, const struct value *b);
/* Only that. */
struct exec_spec exec_decode(struct arena *arena, const struct value *encoded);
/* The same as job_decode without the choice of a backend, for a job from another machine, which may bring that
 * machine's floor. It may come from another release too, so the caller judges its format. */
bool job_decode_work(struct arena *arena, const struct value *encoded, const char *program,
                     const struct evaluator *evaluator, struct job *job, struct failure *why);
const struct value *outcome_encode(struct arena *arena, const struct outcome *outcome);
const struct value *refusals_encode(struct arena *arena, const struct outcome *outcome);
