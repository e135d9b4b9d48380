/* The flags of each Slurm program that the broker knows. What is not here is refused. */
#pragma once

#include "base/text.h"

struct syntax {
  const char *program;
  /* Lists of words such as "A:account=": a letter, if any; the name; "=" if a value is needed, "?" if one may follow.
   */
  const char *flags, *shared_flags;
  bool runs_command; /* the first operand ends the flags */
};

struct flag {
  const char *name;
  enum { FLAG_BARE, FLAG_NEEDS_VALUE, FLAG_MAY_HAVE_VALUE } value;
  const char *refusal; /* why it is never passed on, or NULL */
};

/* NULL for a program that is refused as a whole. */
const struct syntax *syntax_of(const char *program);
/* Takes a whole name, or a prefix that only one has. */
bool flag_by_name(struct arena *arena, const struct syntax *syntax, const char *name, struct flag *flag);
bool flag_by_letter(struct arena *arena, const struct syntax *syntax, char letter, struct flag *flag);
/* Whether Slurm would take a value with a slash for a file to read. */
bool flag_names_nodes(const char *name);
/* The flags that variables such as SBATCH_ACCOUNT stand for. */
struct strings flags_from_variables(struct arena *arena, const char *program, const struct strings *variables);
