#include "verify/prober.h"

#include "base/version.h"
#include "os/descriptor.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { HELD_FD = 3, ANSWER_MS = 20000, SLICE_MS = 100, LAST_EXIT_MS = 100 };

volatile sig_atomic_t prober_interruption;

static bool open_terminal(struct prober *self) {
  int terminal = self->terminal = posix_openpt(O_RDWR | O_NOCTTY);
  const char *name = terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0 ? ptsname(terminal) : NULL;
  self->keyboard = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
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

static _Noreturn void become_prober(const struct job *job, bool confined, const struct strings *variables) {
  if (!confined) { /* with nothing but the decoys, since its environment is there to be read */
    const char *enter = job->sandbox.request->host->enter;
    execve(enter, (char *const *)WORDS(enter, "--probe"), (char *const *)variables->items);
    perror(enter);
    _exit(EXIT_CANNOT_START);
  }
  add_variables(job, variables);
  struct outcome outcome = job_run(job);
  if (outcome.error) {
    (void)fputs(outcome.error, stderr);
  }
  _exit(outcome.code);
}

/* It is made the terminal's own, as the user's is to the shell that starts a command. */
static bool take_streams(int input, int output, int terminal, int held) {
  bool taken = setsid() >= 0 && ioctl(terminal, TIOCSCTTY, 0) == 0 && dup2(input, STDIN_FILENO) >= 0 &&
               dup2(output, STDOUT_FILENO) >= 0 && dup2(terminal, STDERR_FILENO) >= 0 && dup2(held, HELD_FD) >= 0 &&
               fcntl(HELD_FD, F_SETFD, FD_CLOEXEC) == 0;
  descriptors_close_from(HELD_FD + 1);
  return taken;
}

bool prober_start(struct prober *prober, const struct job *job, bool confined, const struct strings *variables,
                  int held, struct failure *why) {
  int input[2] = {-1, -1}, output[2] = {-1, -1};
  *prober = (struct prober){.arena = job->sandbox.request->host->arena, .terminal = -1, .keyboard = -1};
  prober->pid = descriptor_pipe(input) && descriptor_pipe(output) && open_terminal(prober) ? fork() : -1;
  if (prober->pid == 0) {
    if (!take_streams(input[0], output[1], prober->keyboard, held)) {
      _exit(EXIT_CANNOT_START);
    }
    become_prober(job, confined, variables);
  }
  bool started = prober->pid > 0 || fail_errno(why, "cannot start a process on a pseudo-terminal");
  descriptor_close(&input[0]);
  descriptor_close(&output[1]);
  prober->requests = input[1];
  prober->answers = output[0];
  return started && prober_ask(prober, ACTION_NONE, NULL, NULL, &(int){0}, why);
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
    if (poll(&(struct pollfd){.fd = self->answers, .events = POLLIN}, 1, SLICE_MS) > 0) {
      ssize_t count = descriptor_read(self->answers, chunk, sizeof chunk);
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
  (void)descriptor_write(prober->requests, &request, sizeof request); /* if it is gone, the answer says why */
  prober->stuck = !await_answer(prober, answer, why);
  return !prober->stuck;
}

/* Whatever the command started holds its stdout, so the pipe ends exactly when they all have. */
static bool has_writers(int fd) {
  char chunk[512];
  while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, LAST_EXIT_MS) > 0) {
    if (descriptor_read(fd, chunk, sizeof chunk) <= 0) {
      return false;
    }
  }
  return true;
}

bool prober_finish(struct prober *prober) {
  bool left = false;
  descriptor_close(&prober->requests);
  if (prober->pid > 0) {
    if (prober->stuck) {
      (void)kill(prober->pid, SIGTERM);
    }
    while (waitpid(prober->pid, NULL, 0) < 0 && errno == EINTR) {
    }
    left = has_writers(prober->answers);
  }
  descriptor_close(&prober->answers);
  descriptor_close(&prober->terminal);
  descriptor_close(&prober->keyboard);
  return left;
}
