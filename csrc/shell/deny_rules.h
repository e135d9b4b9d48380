/* The table behind deny.h. */
#pragma once

#include "shell/deny.h"

struct invocation {
  struct arena *arena;
  const struct deny_list *list;
  const char *name;
  const char *const *words; /* the arguments; for git, from the subcommand on */
};

/* Each of the sets is names separated by spaces. A row applies when every condition that it has holds. */
struct deny_rule {
  const char *category;
  const char *programs;
  const char *verbs;   /* the first operand is one of these */
  const char *objects; /* and the second one of these */
  bool (*when)(const struct invocation *call);
  const char *const *prefixes; /* for a row with a condition: arguments that usually mean that it holds */
  bool (*spared)(const struct invocation *call); /* what may still run under `spares_git` */
};

extern const struct deny_rule deny_rules[]; /* ends with an empty row */
