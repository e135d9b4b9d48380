#include "sandbox/pump.h"

#include "os/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

/* Whatever escaped with the other end must not keep us here for ever. */
enum { MOST_CHUNKS_AFTER_STOP = 64 };
enum { LOOK_AGAIN_MS = 50 };

static bool await(const struct pump *pump, int fd, short event, bool *stopping) {
  struct pollfd events[] = {{.fd = fd, .events = event}, {.fd = pump->stop[0], .events = POLLIN}};
  while (poll(events, COUNT_OF(events), -1) < 0) {
    if (errno != EINTR) {
      return false;
    }
  }
  *stopping = events[1].revents;
  return events[0].revents && (!*stopping || pump->drains);
}

static bool deliver(const struct pump *pump, const char *bytes, size_t length) {
  bool stopping = false;
  for (size_t done = 0; done < length;) {
    ssize_t count = write(pump->to, bytes + done, length - done);
    if (count >= 0) {
      done += (size_t)count;
    } else if (pump->drains && errno == EAGAIN) {
      return descriptor_write(pump->to, bytes + done, length - done);
    } else if (errno != EINTR && (errno != EAGAIN || !await(pump, pump->to, POLLOUT, &stopping))) {
      return false;
    }
  }
  return true;
}

/* Not while we are in the background, or a pager is taking single keys. */
static bool has_lines_for_us(int terminal) {
  struct termios modes;
  pid_t foreground = tcgetpgrp(terminal);
  return (foreground < 0 || foreground == getpgrp()) && (tcgetattr(terminal, &modes) != 0 || modes.c_lflag & ICANON);
}

static void run(void *argument) {
  struct pump *pump = argument;
  char chunk[SCANNER_CHUNK];
  bool stopping = false;
  for (int late = 0; late < MOST_CHUNKS_AFTER_STOP && await(pump, pump->from, POLLIN, &stopping); late += stopping) {
    if (pump->by_lines && !has_lines_for_us(pump->from)) {
      (void)descriptor_is_ready(pump->stop[0], LOOK_AGAIN_MS);
      continue;
    }
    ssize_t count = read(pump->from, chunk, sizeof chunk);
    if (count == 0 && pump->by_lines) {
      (void)deliver(pump, "\4\4", 2); /* the first may only end a line */
    }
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

bool pump_start(struct pump *pump) {
  if (!descriptor_pipe(pump->stop)) {
    return false;
  }
  errno = -uv_thread_create(&pump->thread, run, pump);
  pump->running = errno == 0;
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
