/* A Plan compiled for one backend: backend -> enter -> command. */
#pragma once

#include "backend/setup.h"

struct launch {
  struct strings argv;    /* ends with enter's path */
  struct strings options; /* that make enter confirm the Plan and finish applying it */
  struct strings files;   /* the contents of those that the argv names by host_stored_path */
};

/* Prepares, compiles, and writes the launch's files. The backend is a built-in one. */
bool launch_build(struct setup *setup, struct launch *launch, struct failure *why);
/* Sends tools elsewhere for each overlay that is not mounted, and so is read-only. */
void redirect_options(const struct setup *setup, struct strings *options);
/* A flat argv that needs no supervisor. */
bool launch_unsupervised(const struct plan *plan, const struct choice *choice, const char *const *command,
                         struct strings *argv, struct failure *why);
