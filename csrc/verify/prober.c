#include "verify/prober.h"

#include "base/version.h"
#include "os/descriptor.h"
#include "sandbox/job.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { HELD_FD = 3, ANSWER_MS = 20000, SLICE_MS = 100, LAST_EXIT_MS = 100 };

volatile sig_atomic_t prober_interruption;

static bool open_terminal(struct prober *self) {
  int terminal = self->terminal = terminal_open(&self->keyboard);
  const char *name = terminal >= 0 ? ptsname(terminal) : NULL;
  self->terminal_name = name ? text_copy(self->arena, name) : NULL;
  struct termios modes;
  if (self->keyboard < 0 || tcgetattr(self->keyboard, &modes) != 0) {
    return false;
  }
  cfmakeraw(&modes);
  return tcsetattr(self->keyboard, TCSANOW, &modes) == 0 && fcntl(terminal, F_SETFL, O_NONBLOCK) == 0;
}

static void add_variables(const struct job *job, const struct strings *variables) {
  struct host *host = job->sandbox.request->host;
  list_each(variable, variables) {
    if (putenv(text_copy(host->arena, *variable)) != 0) {
      _exit(EXIT_CANNOT_START);
    }
  }
  if (host->module_environment.count > 0) { /* which then stands in for our own */
    strings_extend(host->arena, &host->module_environment, variables->items);
  }
}

struct order {
  const struct job *job; /* NULL to go on to the program */
  const struct strings *variables;
};

/* It is made the terminal's own, as the user's is to the shell that starts a command. */
static int become_prober(const void *context) {
  const struct order *order = context;
  if (ioctl(STDERR_FILENO, TIOCSCTTY, 0) != 0 || fcntl(HELD_FD, F_SETFD, FD_CLOEXEC) != 0) {
    return EXIT_CANNOT_START;
  }
  if (!order->job) {
    return 0;
  }
  add_variables(order->job, order->variables);
  struct outcome outcome = job_run(order->job);
  if (outcome.error) {
    (void)fputs(outcome.error, stderr);
  }
  return outcome.code;
}

bool prober_start(struct prober *prober, const struct job *job, bool confined, const struct strings *variables,
                  int held, struct failure *why) {
  *prober = (struct prober){.arena = job->sandbox.request->host->arena, .terminal = -1, .keyboard = -1};
  /* Unconfined, it has nothing but the decoys, since its environment is there to be read. */
  const char *const *argv = confined ? NULL : WORDS(job->sandbox.request->host->enter, "--probe");
  struct order order = {confined ? job : NULL, variables};
  if (!open_terminal(prober) ||
      !process_start(&prober->process,
                     (struct child){argv, variables->items, become_prober, &order,
                                    DESCRIPTORS(PIPE_TO_CHILD, PIPE_FROM_CHILD, prober->keyboard, held),
                                    CHILD_CLOSES_REST | CHILD_OWN_SESSION})) {
    return fail_errno(why, "cannot start a process on a pseudo-terminal");
  }
  return prober_ask(prober, ACTION_NONE, NULL, NULL, &(int){0}, why);
}

static bool explain_silence(const struct prober *self, const char *otherwise, struct failure *why) {
  char said[1500];
  ssize_t length = read(self->terminal, said, sizeof said - 1);
  said[length > 0 ? length : 0] = '\0';
  return fail(why, "%s", length > 0 ? text_trimmed(self->arena, said) : otherwise);
}

/* Other lines are skipped: a backend may have things of its own to say. */
static bool await_answer(struct prober *self, int *answer, struct failure *why) {
  struct buffer text = {.arena = self->arena};
  for (long long deadline = clock_milliseconds() + ANSWER_MS; !prober_interruption;) {
    const char *line = strstr(buffer_text(&text), "\n" PROBE_ANSWER);
    if (line && strchr(line + 1, '\n')) {
      *answer = (int)strtol(line + sizeof PROBE_ANSWER, NULL, 10);
      return true;
    }
    if (clock_milliseconds() > deadline) {
      return explain_silence(self, "the backend does not pass input and output on", why);
    }
    char chunk[512];
    if (descriptor_is_ready(self->process.ends[STDOUT_FILENO], SLICE_MS)) {
      ssize_t count = descriptor_read(self->process.ends[STDOUT_FILENO], chunk, sizeof chunk);
      if (count <= 0) {
        return explain_silence(self, "the backend ended without running the command", why);
      }
      buffer_append(&text, chunk, (size_t)count);
    }
  }
  return fail(why, "interrupted");
}

bool prober_ask(struct prober *prober, enum action action, const char *target, const char *detail, int *answer,
                struct failure *why) {
  struct probe_request request = {.action = action};
  (void)snprintf(request.target, sizeof request.target, "%s", target ? target : "");
  (void)snprintf(request.detail, sizeof request.detail, "%s", detail ? detail : "");
  /* If it is gone, the answer says why. */
  (void)descriptor_write(prober->process.ends[STDIN_FILENO], &request, sizeof request);
  prober->stuck = !await_answer(prober, answer, why);
  return !prober->stuck;
}

/* Whatever the command started holds its stdout, so the pipe ends exactly when they all have. */
static bool has_writers(int fd) {
  char chunk[512];
  while (descriptor_is_ready(fd, LAST_EXIT_MS)) {
    if (descriptor_read(fd, chunk, sizeof chunk) <= 0) {
      return false;
    }
  }
  return true;
}

bool prober_finish(struct prober *prober) {
  bool left = false;
  if (prober->process.pid > 0) {
    descriptor_close(&prober->process.ends[STDIN_FILENO]);
    if (prober->stuck) {
      process_signal(&prober->process, SIGTERM);
    }
    (void)process_wait(&prober->process, ANSWER_MS);
    left = has_writers(prober->process.ends[STDOUT_FILENO]);
  }
  process_kill(&prober->process);
  descriptor_close(&prober->terminal);
  descriptor_close(&prober->keyboard);
  return left;
}
