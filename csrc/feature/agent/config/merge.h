/* A three-way merge of what we generated last time, what the agent has made of that, and what we generate now. */
#pragma once

#include "base/value.h"

struct merge {
  struct arena *arena;
  struct strings conflicts; /* where both made different changes, so that the agent's was left out */
};

/* By key, and within a list by item. NULL is a value that is absent. */
const struct value *merge_values(struct merge *self, const struct value *last, const struct value *agents,
                                 const struct value *fresh);
/* By line. `last` is NULL if it is not known. */
const char *merge_lines(struct merge *self, const char *last, const char *agents, const char *fresh);
