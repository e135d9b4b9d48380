/* Copies one descriptor to another on a thread of its own. The destination is shared with our caller, so it
 * cannot be made non-blocking, and a reader that stalls must not stall signals and timeouts. */
#pragma once

#include "sandbox/notes/scanner.h"

#include <uv.h>

struct pump {
  int from, to;
  bool owns_from;          /* close it when the destination fails, so that the writer gets SIGPIPE */
  struct scanner *scanner; /* or NULL */
  /* In place of writing to `to`; or NULL. */
  bool (*deliver)(const struct pump *pump, const char *bytes, size_t count);
  void *context;
  int error; /* with which the destination failed */
  bool running;
  int stop[2];
  uv_thread_t thread;
};

bool pump_start(struct pump *pump);
/* Passes on what is still waiting. It can be started again. */
void pump_stop(struct pump *pump);
/* No signal is delivered to it. Sets errno on failure. */
bool thread_start(uv_thread_t *thread, uv_thread_cb body, void *argument);
