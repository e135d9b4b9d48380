/* A sandbox is opened once, runs any number of commands, can be given another Plan, and is closed. */
#pragma once

#include "sandbox/job.h"

struct sandbox {
  struct sandbox_spec spec;
  void **states;  /* one for each service */
  size_t started; /* how many of those have been started */
  unsigned calls;
  bool outdated; /* set by a service: the Plan has to be built again before the next call */
};

bool sandbox_open(struct sandbox *self, const struct sandbox_spec *spec, struct failure *why);
/* Runs a command from start to finish: logs, prepares, supervises, checks and explains. */
struct outcome sandbox_exec(struct sandbox *self, const struct exec_spec *exec);
/* For the calls from now on. Fails, and changes nothing, if the backend cannot bear that Plan. */
bool sandbox_update(struct sandbox *self, const struct plan *plan, struct failure *why);
void sandbox_close(struct sandbox *self);

/* A sandbox with a short life. */
struct outcome job_run(const struct job *job);
