/* One attempt to run a command, in a sandbox of its own or through the door of a lasting one. */
#pragma once

#include "sandbox/lasting/visit.h"
#include "sandbox/sandbox.h"

struct service_state {
  const struct service *service;
  void *state;
};

/* All the places in the workspace where a repository can be, as absolute paths of directories. */
struct landmarks {
  struct strings marked;  /* hold a .git or a HEAD */
  struct strings unknown; /* have to be searched, with all beneath them */
};

struct call {
  const struct sandbox_spec *spec;
  const struct exec_spec *exec;
  const struct value *record; /* in the audit log */
  struct visit *visit;
  int starter; /* for a job that stays: hears that it has started; else -1 */
  struct outcome outcome;
  struct sandbox *sandbox;           /* its own; NULL behind a door */
  struct setup setup;                /* what is known here of the launch */
  uv_loop_t loop;                    /* every handle on it is closed when the call ends */
  LIST(struct service_state) states; /* of the services that have been told of it, once for each Plan */
  int lifeline[2];                   /* a pipe whose writing end is held until no process of the call is left */
  /* From a service that follows the workspace's changes; or NULL. It gives them as they are now, or else NULL. */
  const struct landmarks *(*find_landmarks)(void *context);
  void *landmarks_context;
};

/* The members up to the outcome have been set. */
void call_run(struct call *call);
/* For a call whose sandbox is about to follow a wider Plan: tells the services as if another had begun under that. */
bool call_widen(struct call *call, const struct plan *plan, struct failure *why);
/* Tells the services that the call is about to be suspended. */
void call_suspend(struct call *call);
/* Takes an event into the outcome, or puts it to the editor. Returns whether somebody has been told. */
bool call_hear(struct call *call, const struct event *event);
void call_fail(struct call *call, const char *error);
