/* The broker: a child of the supervisor that answers the stand-ins, with one process for each request. */
#pragma once

#include "os/process.h"
#include "sandbox/job.h"

#define AUDIT_SLURM "log/slurm"

struct slurm_broker {
  struct arena *arena;
  const struct sandbox_spec *sandbox;
  const struct plan *plan;
  const char *token;   /* that a request has to bear: the socket may be in sight of other sandboxes */
  const char *session; /* in the tags of the jobs submitted */
  const char *machine, *socket, *stand_ins;
  struct process process; /* closing our end of its pipe ends it */
};
