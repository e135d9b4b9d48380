/* The supervisor's signals, passed on to the command; and job control, by which each of the two stops with the other.
 */
#pragma once

#include "sandbox/control.h"
#include "sandbox/job.h"
#include "sandbox/standby.h"

#include <signal.h>

struct signals {
  /* Set by the owner: */
  const struct exec_spec *exec;
  struct control *monitor, *holder; /* the second need not be open */
  struct terminal *terminal;
  void *owner;
  void (*cancel)(void *owner, int signal);
  void (*give_up)(void *owner);     /* the monitor does not answer */
  void (*before_stop)(void *owner); /* all of the command has stopped, and the user is about to get a prompt */

  bool ending; /* set by the owner once it has asked the monitor to end the call */

  uv_loop_t *loop;
  uv_signal_t handles[NSIG];
  uv_timer_t delay, foreground, answer;
  struct process standby, bystander;
  uint32_t resumes;
  int stopped_by; /* the command's latest such signal */
  bool started, behind;
  bool asked_to_stop; /* our process group has had the signal already */
};

/* Before the launch. Returns a libuv error or 0. */
int signals_listen(struct signals *self, uv_loop_t *loop);
/* The command has started. */
void signals_begin(struct signals *self);
/* Takes a frame of the monitor's. If the command has stopped, so do we, and this returns once both go on. */
void signals_hear(struct signals *self, const struct frame *frame);
/* No process of the call is left. */
void signals_end(struct signals *self);
