/* Which shims a Plan needs on this machine, or in its image. */
#pragma once

#include "plan/plan.h"

struct shim {
  const char *name;
  const char *covered;            /* the installed file; NULL for one on PATH */
  const char *source;             /* where the host has that file's contents; NULL if they are not needed */
  const char *interpreter, *body; /* of a covered script: its first line without the #!, and the rest */
  bool runs;                      /* some arguments are let through to the real program */
  bool stands_in;
};

struct shims {
  struct shim *items;
  size_t count, capacity;
};

/* Only looking into an image can fail. */
bool shims_survey(const struct plan *plan, bool covers, struct shims *shims, struct failure *why);
/* The directories of the host's that it would search. */
void shims_list_places(const struct plan *plan, struct strings *paths);
