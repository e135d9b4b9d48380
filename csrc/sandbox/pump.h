/* Copies one descriptor to another on a thread of its own. The destination is shared with our caller, so it
 * cannot be made non-blocking, and a reader that stalls must not stall signals and timeouts. */
#pragma once

#include "sandbox/notes/scanner.h"

#include <uv.h>

struct pump {
  int from, to;
  bool owns_from;          /* close it when the destination fails, so that the writer gets SIGPIPE */
  bool drains;             /* on stopping, pass on what is still waiting */
  bool by_lines;           /* from a terminal that others use too, to a pseudo-terminal */
  struct scanner *scanner; /* or NULL */
  bool running;
  int stop[2];
  uv_thread_t thread;
};

bool pump_start(struct pump *pump);
void pump_stop(struct pump *pump);
