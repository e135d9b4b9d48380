/* The part of a feature that works in a sandbox that is open. See features.def. */
#pragma once

#include "sandbox/call.h"

/* `self` is `size` bytes of the service's own, zeroed before `start`. Each hook may be NULL. `stop` and `after_call`
 * run in reverse order, and also for a service whose `start` or `before_call` has failed. */
struct service {
  size_t size;
  bool (*start)(void *self, struct sandbox *sandbox, struct failure *why);
  bool (*before_call)(void *self, struct call *call, struct failure *why);
  void (*after_call)(void *self, struct call *call);
  void (*stop)(void *self);

  /* During a call. The first gets the sandbox's network namespace, if a service has asked for it; the command starts
   * only if all return true. */
  bool (*on_network)(void *self, int namespace, struct failure *why);
  void (*on_editor)(void *self, const char *bytes, size_t length);
  void (*on_exit)(void *self); /* no process of the command is left */
};

#define SERVICE(name) extern const struct service name##_service;
#include "features.def"

extern const struct service *const services[]; /* NULL-terminated */
