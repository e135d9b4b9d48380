/* Reading what a command asks of Slurm. All of it is untrusted, and nothing here has any effect. */
#pragma once

#include "base/failure.h"
#include "feature/slurm/text/flags.h"

struct slurm_request {
  const char *token, *program, *directory;
  struct strings words;
  struct strings environment; /* NAME=value */
};

struct argument {
  const char *name;  /* the long one, without dashes */
  const char *value; /* or NULL */
};

struct slurm_call {
  LIST(struct argument) flags;
  struct strings operands;
  bool forbidden; /* reading failed at something that would lead out of the sandbox, not at a slip */
};

/* Borrows the bytes. */
bool slurm_request_read(struct arena *arena, const char *bytes, size_t size, struct slurm_request *request,
                        struct failure *why);
/* Adds to `arguments`. Reads as getopt_long does, but knows only the flags of the syntax. */
bool flags_read(struct arena *arena, const struct syntax *syntax, const struct strings *words,
                struct slurm_call *arguments, struct failure *why);
/* The same for the #SBATCH lines at the top of a script. */
bool directives_read(struct arena *arena, const char *script, struct slurm_call *arguments, struct failure *why);

bool flags_have(const struct slurm_call *arguments, const char *name);
/* Removes every use of a flag, and returns the last one's value: "" if it has none, NULL if there is no such flag. */
const char *flags_take(struct slurm_call *arguments, const char *name);
/* Each flag as one word, under its full name, so that Slurm cannot read it otherwise than we did. */
void flags_spell(struct arena *arena, const struct slurm_call *arguments, struct strings *words);
/* The value of a variable in a list of NAME=value, or NULL. The last one counts. */
const char *variables_get(const struct strings *variables, const char *name);
