/* The supervisor's part in policy.net. The sandbox has a network namespace of its own, and the broker holds sockets
 * on both sides of it: the proxy, forwarded ports and published ones. If the broker goes, so does every way out.
 *
 * A launch that needs none has NULL for its broker, which all of these accept. */
#pragma once

#include "sandbox/job.h"

#include <uv.h>

struct broker;

static inline bool job_needs_broker(const struct job *job) {
  return job->request->plan->net.bridged && job->task.count == 0;
}

/* Returns a libuv error or 0. enter starts the command only once the broker has set the network up. */
int broker_open(struct broker **made, const struct job *job, uv_loop_t *loop, struct outcome *outcome);
/* For enter's NETWORK_FD, or -1. */
int broker_handover(const struct broker *broker);
/* Takes what the editor has sent. */
void broker_hear(struct broker *broker, const char *bytes, size_t length);
/* After the command: delivers what it had sent, then calls `done`, which has to close the loop's other handles. */
void broker_wind_down(struct broker *broker, uv_loop_t *loop, void (*done)(uv_loop_t *loop));
/* After the loop has ended. */
void broker_close(struct broker *broker);
