/* One launch of a backend, with its services. It is opened for a single call, or for the holder of a name, and can then
 * be given another Plan while it runs. */
#pragma once

#include "backend/setup.h"
#include "sandbox/cgroup.h"
#include "sandbox/control.h"
#include "sandbox/event.h"
#include "sandbox/job.h"
#include "sandbox/overlays.h"

struct sandbox_owner {
  void *self;
  /* Returns whether somebody has been told. */
  bool (*hear)(void *self, const struct event *event);
  void (*on_frame)(void *self, const struct frame *frame, const char *rest); /* of enter's */
  void (*on_ended)(void *self); /* the loop has nothing of the sandbox's left; may be NULL */
  /* See sandbox_count_calls. NULL if there is only one. */
  size_t (*count_calls)(const void *self, unsigned long last);
};

struct sandbox {
  /* Given to sandbox_open: */
  const struct sandbox_spec *spec;
  const struct exec_spec *only; /* the one call that it is for; NULL if it lasts */
  uv_loop_t *loop;
  struct sandbox_owner owner;

  struct arena *arena;
  const struct plan *plan; /* as of the last update */
  /* A service may add to these as it starts: */
  struct setup setup;
  struct strings variables; /* NAME=value, over any that a call brings */
  bool wants_namespaces;
  /* From on_ready on; each may be -1. The table is enter's mountinfo: open it again to poll it. */
  int mount_namespace, network_namespace, mount_table, root, terminals;
  bool outdated;           /* set by a service: it should be opened again once no call runs */
  bool astray;             /* likewise: a mount has been moved, so it needs an update before the next call */
  unsigned long last_call; /* calls are numbered as they are let in */
  int holds;               /* while above 0, the handles outlast the backend */

  /* How it went: */
  const char *error; /* why it could not be set up */
  bool mount_failed; /* that is the error: like the backend's own failure, it may mean that the Plan is out of date */
  bool try_again;    /* a second launch by this process would go about it differently */
  bool cancelled;    /* while it waited to open */
  bool killed, exited;
  int code, signal;

  void **states;  /* one for each service */
  size_t started; /* how many of those have been started */
  bool busy, lends_conversation;
  LIST(uv_handle_t *) handles;
  size_t closing;
  const char *program;
  uv_process_t process;
  uv_timer_t backstop;
  struct control control;
  uv_pipe_t complaints;
  struct buffer complaint;
  struct overlays overlays;
  struct cgroups cgroups;
  unsigned long memory_kills;
};

/* Starts the services, on a Plan that has been through plan_create_missing. Whether or not this or the launch succeeds,
 * the loop has to run until on_ended, and sandbox_close has to follow. */
bool sandbox_open(struct sandbox *self, struct failure *why);
/* Starts the backend, and has enter carry out the words. `streams` has the DOOR_ descriptors but for complaints. */
bool sandbox_launch(struct sandbox *self, const int *streams, const struct strings *words, struct failure *why);
/* Changes it while it runs. On failure it is no looser than either Plan. */
bool sandbox_update(struct sandbox *self, const struct plan *plan, struct failure *why);
void sandbox_set_busy(struct sandbox *self, bool busy);
/* Tells the services that a call has been let in, and returns its number. */
unsigned long sandbox_begin_call(struct sandbox *self);
void sandbox_answer(struct sandbox *self, int question, const char *answer);
/* Has the services tell what they have to, as a call ends. */
void sandbox_collect(struct sandbox *self);
/* Has them look whether that call has left it fit for the next. */
void sandbox_inspect(struct sandbox *self);
/* Ends every process in it at once. */
void sandbox_kill(struct sandbox *self);
/* For one that has been opened and is not to be launched. */
void sandbox_abandon(struct sandbox *self);
/* Why enter never got as far as starting. */
const char *sandbox_diagnose(const struct sandbox *self);
void sandbox_close(struct sandbox *self);

/* For services. This takes a handle that has been initialised in memory that lasts, and closes it in the end. */
void sandbox_adopt(struct sandbox *self, void *handle);
/* Gives a hold up. */
void sandbox_release(struct sandbox *self);
/* How many calls are running, of those numbered up to `last`. */
size_t sandbox_count_calls(const struct sandbox *self, unsigned long last);
/* These copy what they need. */
bool sandbox_tell(const struct sandbox *self, struct event event);
void sandbox_note(const struct sandbox *self, const char *text);
void sandbox_alarm(const struct sandbox *self, const char *text);
/* Whether it is for more than a file tool's task. */
static inline bool sandbox_runs_commands(const struct sandbox *self) {
  return !self->only || self->only->task.count == 0;
}
