/* The part of a feature that works in a sandbox that is open. See features.def. */
#pragma once

#include "sandbox/call.h"

/* Each hook may be NULL. Those that end something run in reverse order, and also for a service whose beginning failed.
 */
struct service {
  /* In the process that launches the backend. `self` is `size` bytes of the service's own, zeroed before `start`.
   * A sandbox may last for days, so nothing may pile up in its arena. */
  size_t size;
  bool (*start)(void *self, struct sandbox *sandbox, struct failure *why);
  /* The namespaces are known and no command has run. Only if a service has set `wants_namespaces`. */
  bool (*on_ready)(void *self, struct failure *why);
  /* Makes the running sandbox match the Plan. Once it has returned true, the Plan of the update before may be freed. */
  bool (*update)(void *self, const struct plan *plan, struct failure *why);
  void (*on_updating)(void *self, bool updating); /* before and after each round of those, also one that fails */
  void (*on_busy)(void *self, bool busy);         /* while no call runs, no timer should */
  void (*on_call)(void *self); /* one has been let into a lasting sandbox, and hears what is told now */
  void (*on_answer)(void *self, int question, const char *answer);
  void (*collect)(void *self); /* a call has ended: what is told now is part of its outcome */
  void (*inspect)(void *self); /* after that call has had its answer, and before the next is let in */
  void (*on_exit)(void *self); /* no process is left in the sandbox */
  void (*stop)(void *self);    /* the handles that it had adopted are closed by now */
  /* The Plan with what this launch adds to it, or NULL. It follows `start`, and comes before each round of updates. */
  const struct plan *(*amend)(void *self, const struct plan *plan, struct failure *why);

  /* In the process of each call, which need not be that one. `self` is `call_size` bytes. */
  size_t call_size;
  /* Finishes what a killed supervisor left undone. Returns whether the Plan has to be built again. */
  bool (*recover)(struct host *host);
  bool (*before_call)(void *self, struct call *call, struct failure *why);
  void (*after_call)(void *self, struct call *call);

  const struct restorer *restorer; /* for the mender, which needs one */
  void (*on_suspend)(void *self);  /* of a call: its processes have stopped, and the user is about to get a prompt */
};

#define SERVICE(name) extern const struct service name##_service;
#include "features.def"
extern const struct service mounts_service, masks_service, mend_service;

extern const struct service *const services[]; /* NULL-terminated */
extern const size_t service_count;
