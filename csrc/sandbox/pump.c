#include "sandbox/pump.h"

#include "os/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* Whatever escaped with the other end must not keep us here for ever. */
enum { MOST_CHUNKS_AFTER_STOP = 64 };

static bool await(const struct pump *pump, bool *stopping) {
  struct pollfd events[] = {{.fd = pump->from, .events = POLLIN}, {.fd = pump->stop[0], .events = POLLIN}};
  while (poll(events, COUNT_OF(events), -1) < 0) {
    if (errno != EINTR) {
      return false;
    }
  }
  *stopping = events[1].revents;
  /* What was written just before the word to stop may have come after poll had looked. */
  return events[0].revents || descriptor_is_ready(pump->from, 0);
}

static bool deliver(struct pump *pump, const char *bytes, size_t count) {
  bool delivered = pump->deliver ? pump->deliver(pump, bytes, count) : descriptor_write(pump->to, bytes, count);
  pump->error = delivered ? 0 : errno;
  return delivered;
}

static void run(void *argument) {
  struct pump *pump = argument;
  char chunk[SCANNER_CHUNK];
  bool stopping = false;
  for (int late = 0; late < MOST_CHUNKS_AFTER_STOP && await(pump, &stopping); late += stopping) {
    ssize_t count = read(pump->from, chunk, sizeof chunk);
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
      continue;
    }
    if (count <= 0 || !deliver(pump, chunk, (size_t)count)) {
      break;
    }
    if (pump->scanner) {
      scanner_feed(pump->scanner, chunk, (size_t)count);
    }
  }
  if (pump->scanner) {
    scanner_feed(pump->scanner, chunk, 0);
  }
  if (pump->owns_from) {
    descriptor_close(&pump->from);
  }
}

bool thread_start(uv_thread_t *thread, uv_thread_cb body, void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before); /* fails only for a bad first argument */
  int error = uv_thread_create(thread, body, argument);
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  errno = -error;
  return !error;
}

bool pump_start(struct pump *pump) {
  pump->running = descriptor_pipe(pump->stop) && thread_start(&pump->thread, run, pump);
  return pump->running;
}

void pump_stop(struct pump *pump) {
  if (pump->running) {
    descriptor_close(&pump->stop[1]);
    (void)uv_thread_join(&pump->thread);
    descriptor_close(&pump->stop[0]);
    pump->running = false;
  }
}
