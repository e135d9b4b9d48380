/* The broker: a child of the supervisor that answers the stand-ins, with one process for each request. */
#pragma once

#include "sandbox/job.h"

#define AUDIT_SLURM "log/slurm"

struct slurm_broker {
  struct arena *arena;
  const struct sandbox_spec *sandbox;
  const struct plan *plan;
  const char *token;   /* that a request has to bear: the socket may be in sight of other sandboxes */
  const char *session; /* in the tags of the jobs submitted */
  const char *socket, *stand_ins;
  pid_t pid;
  int lifeline; /* closing it ends the broker */
};
