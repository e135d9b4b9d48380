/* A call's way into a lasting sandbox. */
#pragma once

#include "sandbox/job.h"
#include "sandbox/lasting/protocol.h"

struct call;

struct visit {
  int holder;     /* the connection; -1 for a call with no name */
  int door;       /* to its monitor; -1 when the call has to launch a sandbox of its own */
  int terminals;  /* the sandbox's /dev/pts; or -1 */
  unsigned flags; /* DOOR_ */
  struct nodes overlaid;
  bool lost; /* the sandbox went before the command could start, so another attempt may succeed */
};

#define VISIT_NONE ((struct visit){-1, -1, -1})

/* Asks the holder, and starts one if need be. The spec may be replaced by the holder's. For a job that stays, this
 * process's own streams go to its output file from here on. */
bool visit_begin(struct call *call, struct sandbox_spec *spec, struct failure *why);
/* A job keeps the connection until its process exits, so that `stop` waits for the last line of its output. */
void visit_end(struct visit *visit, bool until_exit);
/* Replaces the spec by one that is built from the holder's job. */
bool visit_adopt(struct sandbox_spec *spec, const char *text, struct failure *why);
/* The words of a HOLDER_JOB. */
struct strings visit_job_words(const struct sandbox_spec *spec);
