/* All that trusting a project's file would allow. A launch weighs the file for its own road, but trust holds for all.
 */
#pragma once

#include "app/invocation.h"
#include "request/project.h"

struct appraisal {
  const struct project_file *file;
  enum project_state state;                             /* the worst on any road */
  struct strings difference, for_agents, since_trusted; /* in words */
  bool dormant; /* it lists a variable, or a path that does not exist, and so may open something later */
};

/* The machine, with the project's files read. */
struct host *project_host(struct invocation *invocation, struct failure *why);
bool appraise(struct host *host, const struct project_file *file, struct appraisal *appraisal, struct failure *why);
/* Trusts the file. */
bool appraisal_accept(struct host *host, const struct appraisal *appraisal, struct failure *why);
