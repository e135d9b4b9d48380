/* Everything that it takes to start a job: backend -> enter -> command. */
#pragma once

#include "sandbox/job.h"

struct chain {
  struct strings argv;
  const char *const *environment;
  struct buffer options; /* for enter, as enter/protocol.h has them */
};

bool chain_build(const struct job *job, bool terminal, struct chain *chain, struct failure *why);
