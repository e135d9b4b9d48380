/* Recognizing our settings where they have no effect: in a template variable, or in text that is no frontmatter. */
#pragma once

#include "policy/policy.h"

/* How sure it is that something was meant for us. The further it lies from where settings go, the surer it must be. */
enum likelihood {
  LIKELIHOOD_NONE,
  LIKELIHOOD_PERHAPS, /* a common word with a value that would restrict: strict = true */
  LIKELIHOOD_LIKELY,  /* profile = "read-only" */
  LIKELIHOOD_CERTAIN, /* a name or a nesting that only we have: hidden_paths, policy.network */
};

struct misplaced {
  const char *name; /* of the variable */
  struct edit meant;
};

struct misplaced_list {
  struct misplaced *items;
  size_t count, capacity;
};

/* Looks through a table of variables. What the last of the layers sets anyway is passed over. */
struct misplaced_list misplaced_in_variables(struct arena *arena, const struct layers *layers,
                                             const struct value *variables);
/* Looks for lines of Lua, JSON, YAML or TOML. Returns the number of the first that holds a setting, or 0. */
int misplaced_in_text(struct arena *arena, const char *text, enum likelihood least, struct misplaced *found);
/* The setting as frontmatter has to spell it. */
const char *misplaced_spelling(struct arena *arena, const struct edit *meant, bool json);
