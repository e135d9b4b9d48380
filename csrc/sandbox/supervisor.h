#pragma once

#include "sandbox/hidden_check.h"
#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

#include <uv.h>

/* Somebody with work of their own to do while the command runs. */
struct observer {
  int (*attach)(struct observer *observer, uv_loop_t *loop); /* returns a libuv error or 0; may be NULL */
  int lifeline;                                              /* for the backend to hold until it ends; or -1 */
};

/* Starts the job's command under its backend, and stays until no process of it is left. */
void supervise(const struct job *job, struct scanner *scanner, struct snapshot *before, struct observer *observer,
               struct outcome *outcome);
