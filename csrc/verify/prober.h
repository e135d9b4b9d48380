/* A running `enter --probe`, in a session of its own, with a pseudo-terminal of ours as its stderr. */
#pragma once

#include "os/process.h"
#include "sandbox/job.h"
#include "wire/probe.h"

#include <signal.h>

struct prober {
  struct arena *arena;
  struct process process;
  bool stuck; /* it did not answer */
  const char *terminal_name;
  int terminal, keyboard; /* the master, and the side on which a shell would read what is typed */
};

/* Set by a signal handler, and ends every wait. */
extern volatile sig_atomic_t prober_interruption;

/* Launches the job as any other; or, unless `confined`, executes its command directly. `variables` (NAME=value) are
 * in the environment that it starts from. `held` stays open in the supervisor. */
bool prober_start(struct prober *prober, const struct job *job, bool confined, const struct strings *variables,
                  int held, struct failure *why);
bool prober_ask(struct prober *prober, enum action action, const char *target, const char *detail, int *answer,
                struct failure *why);
/* Ends it, and returns whether a process of its making is left. That one goes too. */
bool prober_finish(struct prober *prober);
