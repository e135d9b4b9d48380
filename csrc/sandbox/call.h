/* One attempt to run a command, in a sandbox of its own or through the door of a lasting one. */
#pragma once

#include "sandbox/lasting/visit.h"
#include "sandbox/sandbox.h"

struct call {
  const struct sandbox_spec *spec;
  const struct exec_spec *exec;
  const struct value *record; /* in the audit log */
  struct visit *visit;
  int starter; /* for a job that stays: hears that it has started; else -1 */
  struct outcome outcome;
  struct sandbox *sandbox; /* its own; NULL behind a door */
  struct setup setup;      /* what is known here of the launch */
  uv_loop_t loop;          /* every handle on it is closed when the call ends */
  int lifeline;            /* a service may give one, to be held until no process of the call is left; or -1 */
};

/* The members up to the outcome have been set. */
void call_run(struct call *call);
/* Takes an event into the outcome, or puts it to the editor. Returns whether somebody has been told. */
bool call_hear(struct call *call, const struct event *event);
void call_fail(struct call *call, const char *error);
