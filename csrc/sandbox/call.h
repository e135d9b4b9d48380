/* One attempt to run a command in a sandbox. */
#pragma once

#include "backend/setup.h"
#include "sandbox/sandbox.h"

#include <uv.h>

struct call {
  struct sandbox *sandbox;
  const struct exec_spec *exec;
  unsigned id;
  const struct value *record; /* in the audit log */
  struct outcome outcome;
  /* A service may add to these before the command starts: */
  struct setup setup;
  struct strings variables;
  uv_loop_t loop; /* every handle on it is closed when the call ends */
  int lifeline;   /* for the backend to hold until it ends; or -1 */
  bool hands_network_over;
  int holds; /* while above 0, the loop outlasts the command */
};

struct outcome call_run(struct sandbox *sandbox, const struct exec_spec *exec, const struct value *record);
/* Gives a hold up. */
void call_release(struct call *call);
struct outcome outcome_of_failure(struct arena *arena, const struct failure *why);
