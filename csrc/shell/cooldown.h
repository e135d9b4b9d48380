/* How each package manager is told to ignore recent releases, and what counts as overriding that. */
#pragma once

#include "shell/cooldown_config.h"

#define COOLDOWN_ENFORCED "npm npx"                           /* their shims refuse an override */
#define COOLDOWN_ADAPTED "bun bunx pnpm pnpx uv yarn yarnpkg" /* their shims only tell them */

#define YARN_AGE "YARN_NPM_MINIMAL_AGE_GATE"
#define UV_CUTOFF "UV_EXCLUDE_NEWER"
/* By these two, uv's shim tells our value of that variable from one that somebody chose, and finds what it replaced. */
#define UV_CUTOFF_OURS "FLEMMA_SANDBOX_UV_CUTOFF"
#define UV_CUTOFF_REPLACED "FLEMMA_SANDBOX_UV_REPLACED"

/* The start of the UTC day that was `days` ago, as 2026-01-31T00:00:00Z. */
const char *cooldown_cutoff(struct arena *arena, unsigned days);
/* The strictest of ours, the manager's variables and its config. */
struct cooldown cooldown_strictest(const struct config_search *search, unsigned days, enum manager manager);
/* The same, as the value of the manager's variable or option. */
const char *cooldown_value(const struct config_search *search, unsigned days, enum manager manager);
/* NAME=value for each manager that reads one. The directory counts for pip alone: the others' shims look there. */
struct strings cooldown_variables(const struct config_search *search, unsigned days);
/* Whether NAME=value gives a manager a shorter cooldown, or one that cannot be told. */
bool cooldown_shortened_by(struct arena *arena, unsigned days, const char *variable);
/* Whether NAME=value sets npm's cooldown, in any of its spellings. */
bool cooldown_is_npm_variable(struct arena *arena, const char *variable);
/* Whether the arguments of npm or npx shorten it. */
bool cooldown_overridden(unsigned days, const char *program, const char *const *words);
