/* The broker: a child of the supervisor that answers the stand-ins, with one process for each request. */
#pragma once

#include "sandbox/job.h"

struct slurm_broker {
  struct arena *arena;
  const struct job *job;
  const struct plan *plan;
  const char *token;   /* that a request has to bear: the socket may be in sight of other sandboxes */
  const char *session; /* in the tags of the jobs submitted */
  const char *socket;
  pid_t pid;
  int lifeline; /* closing it ends the broker */
};

/* Does nothing unless the Plan asks for a broker. Adds to the job's variables. No thread may be running. */
bool slurm_broker_start(struct slurm_broker *broker, struct job *job, struct failure *why);
void slurm_broker_stop(struct slurm_broker *broker);
