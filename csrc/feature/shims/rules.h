/* policy.commands and policy.cooldown_days. */
#pragma once

#include "plan/plan.h"
#include "shell/deny.h"

/* The shims of a launch. They are looked for only once a backend asks; see backend/shims.h. */
struct installation {
  const char *directory;
  bool covers;
  bool required; /* the Plan relies on them, so a launch cannot do without */
  bool excused;  /* they are not required, and the Plan warns that they cannot be had */
  struct strings mounts;
};

struct deny_list deny_list_of(struct arena *arena, const struct policy *policy);
/* The setting behind a denial of this category. */
enum key_id denial_key(const char *category);
/* Whether any of the keys is set, so that a launch needs shims. */
bool policy_denies_commands(const struct policy *policy);
/* Holds the shims of every launch. The sandbox can always read it, and never write it. */
const char *shims_root(struct host *host);
/* Has enter run in place of a program, with this name as its argv[0], for the sake of a key. Before add_commands. */
void plan_stand_in(struct plan *plan, const char *name, enum key_id key);
void add_commands(struct plan *plan);
