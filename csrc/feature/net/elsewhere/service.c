/* Built where there are no network namespaces, and so no backend that bridges one. */
#include "feature/net/proxy.h"

int broker_open(struct broker **made, const struct job *job, uv_loop_t *loop, struct outcome *outcome) {
  (void)made, (void)loop, (void)outcome;
  return job_needs_broker(job) ? UV_ENOTSUP : 0;
}

int broker_handover(const struct broker *broker) {
  (void)broker;
  return -1;
}

void broker_hear(struct broker *broker, const char *bytes, size_t length) {
  (void)broker, (void)bytes, (void)length;
}

void broker_wind_down(struct broker *broker, uv_loop_t *loop, void (*done)(uv_loop_t *loop)) {
  (void)broker;
  done(loop);
}

void broker_close(struct broker *broker) {
  (void)broker;
}
