/* How each package manager is told to ignore recent releases, and what counts as overriding that. */
#pragma once

#include "base/text.h"

#define COOLDOWN_ENFORCED "npm npx"           /* their shims refuse an override */
#define COOLDOWN_ADAPTED "bun bunx pnpm pnpx" /* their shims tell them; see cooldown_adapt */

/* The start of the UTC day that was `days` ago, as 2026-01-31T00:00:00Z. */
const char *cooldown_cutoff(struct arena *arena, unsigned days);
/* NAME=value for each manager that reads one. */
struct strings cooldown_variables(struct arena *arena, unsigned days);
/* Whether NAME=value gives a manager a shorter cooldown, or one that cannot be told. */
bool cooldown_shortened_by(struct arena *arena, unsigned days, const char *variable);
/* Whether the variable is one of npm's, in any of its spellings. */
bool cooldown_is_npm_variable(const char *variable);
/* Whether the arguments of npm or npx shorten it. */
bool cooldown_overridden(struct arena *arena, unsigned days, const char *program, const char *const *words);

struct adapted {
  struct strings arguments;
  const char *variable; /* NAME=value, or NULL */
};

/* For a manager that reads no variable, or only one that would upset other programs. */
struct adapted cooldown_adapt(struct arena *arena, unsigned days, const char *program, const char *const *words);
