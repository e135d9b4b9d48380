/* What a package manager's shim does for the cooldown. */
#pragma once

#include "shell/cooldown.h"

/* Set for a manager that a shim runs for its own ends, which a version manager may send through the shim again. */
#define MANAGER_PREPARED "FLEMMA_SANDBOX_PREPARED"

struct manager_call {
  struct arena *arena;
  const char *name, *called; /* the manager, and the path that it was started by */
  const char *file;          /* to execute */
  struct strings real;       /* the argv that runs the real program, up to its arguments */
  const char *const *arguments;
  unsigned days;
};

/* These set the environment, and return the arguments to go on with. For uv they may do all the work, and exit. */
const char *const *hold_to_cooldown(const struct manager_call *call);
const char *const *hold_uv_to_cooldown(const struct manager_call *call);

/* A search from the directory, in this process's environment. */
struct config_search manager_search(const struct manager_call *call, const char *directory);
/* Sets a variable, or removes it for NULL; or exits. */
void manager_set(const char *name, const char *value);
/* Runs the real program to its end, and returns its exit status. A quiet one has no input or output. */
int manager_run(const struct manager_call *call, const char *const *arguments, bool quiet);
/* The signal that asked this process to end during manager_run, or 0. */
int manager_interruption(void);
