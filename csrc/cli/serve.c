/* `serve`: the editor's supervisor, for one call after another. Starting a process and warming it up would cost more
 * than all the rest of a call.
 *
 * Each frame on its socket has the umask for a number, and for words a subcommand and the environment. It comes with
 * the call's three streams and its channel. */
#include "cli/cli.h"

#include "base/json.h"
#include "base/version.h"
#include "host/stat_cache.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "sandbox/lasting/client.h"
#include "sandbox/lasting/shape.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORDERS_FD = EDITOR_OWNER_FD + 1, CALL_FD_COUNT = EDITOR_FD + 1, KEEP_FOR_MS = 60000 };

/* A job as it was decoded. Its Plan serves later calls too, while nothing that it was built from has changed. */
struct decoded {
  struct arena arena;
  const struct value *encoded;
  struct sandbox_spec spec;
  long long keep_until;
};

static void forget(struct decoded *self) {
  arena_release(&self->arena);
  self->keep_until = 0;
}

/* `kept` and `fresh` change places if the first will not do. */
static bool read_job(const char *program, struct decoded **kept, struct decoded **fresh, struct job *job,
                     struct failure *why) {
  struct decoded *old = *kept, *next = *fresh;
  const char *line = editor_line(&next->arena);
  if (!(line || fail(why, "the editor sent no job")) || !job_read(&next->arena, line, &next->encoded, why)) {
    return false;
  }
  if (clock_milliseconds() < old->keep_until && job_same_settings(old->encoded, next->encoded) &&
      request_is_current(old->spec.request, NULL)) {
    *job = (struct job){old->spec, exec_decode(&next->arena, next->encoded)};
    return true;
  }
  forget(old);
  job->sandbox = (struct sandbox_spec){
      .channel = EDITOR_FD, .evaluator = forking_evaluator(&next->arena), .owner = EDITOR_OWNER_FD};
  if (!job_decode(&next->arena, next->encoded, program, &job->sandbox.evaluator, job, why)) {
    return false;
  }
  next->spec = job->sandbox;
  next->keep_until =
      next->spec.standing == STANDING_OWNER && is_shareable(&next->spec) ? clock_milliseconds() + KEEP_FOR_MS : 0;
  *kept = next;
  *fresh = old;
  return true;
}

/* The job arrives as one line, and the outcome goes back the same way. */
static void run_job(const struct invocation *invocation) {
  static struct decoded both[2], *kept = &both[0], *fresh = &both[1];
  struct job job = {0};
  struct failure why;
  fresh->arena = arena_scratch(invocation->arena);
  struct outcome outcome = read_job(invocation->program, &kept, &fresh, &job, &why)
                               ? job_run(&job)
                               : (struct outcome){.error = why.message, .code = EXIT_CANNOT_START};
  if (outcome.job && outcome.started) { /* the editor has had its answer */
    (void)report_to_terminal(invocation->arena, &outcome);
  } else {
    const char *answer = json_write_exact(invocation->arena, outcome_encode(invocation->arena, &outcome));
    (void)descriptor_write(EDITOR_FD, answer, strlen(answer)); /* if the editor is gone, the log has it */
  }
  forget(fresh);
}

/* For a command on a terminal, which the editor has to start by itself. The line that it sends is the name. If this
 * fails, the command runs apart. */
static void hold_name(const struct invocation *invocation) {
  const char *line = editor_line(invocation->arena), *name = line ? text_trimmed(invocation->arena, line) : "";
  struct host *host = host_new(invocation->arena, "/", invocation->program);
  struct failure why;
  cleanup_fd int holder = name_check(name, &why) ? holder_reach(host, name, EDITOR_OWNER_FD, &why) : -1;
}

/* Their numbers are never left free, or another descriptor would come to have one. */
static bool take_streams(const int *fds) {
  bool taken = true;
  for (int fd = 0; fd < CALL_FD_COUNT; fd++) {
    taken = dup2(fds[fd], fd) >= 0 && taken;
  }
  return taken && fcntl(EDITOR_FD, F_SETFD, FD_CLOEXEC) == 0;
}

static bool serve_call(const struct invocation *model) {
  static char *nothing[1];
  cleanup_arena struct arena arena = arena_scratch(model->arena);
  struct invocation invocation = {&arena, model->program};
  struct frame frame;
  int fds[CALL_FD_COUNT];
  const char *rest =
      frame_receive(ORDERS_FD, &frame, fds, CALL_FD_COUNT) ? frame_receive_rest(&arena, ORDERS_FD, &frame) : NULL;
  struct strings words = rest ? frame_words(&arena, rest, frame.size) : (struct strings){0};
  if (words.count == 0 || !take_streams(fds)) {
    return false;
  }
  for (size_t i = 0; i < CALL_FD_COUNT; i++) {
    descriptor_close(&fds[i]);
  }
  environ = (char **)words.items + 1;
  umask((mode_t)frame.number);
  const char *subcommand = words.items[0];
  (text_equal(subcommand, "verify") ? verify_for_editor
   : text_equal(subcommand, "hold") ? hold_name
                                    : run_job)(&invocation);
  environ = nothing;
  return true;
}

int command_serve(struct invocation *invocation) {
  descriptors_close_from(ORDERS_FD + 1);
  cleanup_fd int null = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, ORDERS_FD + 1); /* which is /dev/null so far */
  const int none[CALL_FD_COUNT] = {null, null, null, null};
  if (fcntl(EDITOR_OWNER_FD, F_SETFD, FD_CLOEXEC) != 0 || fcntl(ORDERS_FD, F_SETFD, FD_CLOEXEC) != 0) {
    return EXIT_USAGE;
  }
  stat_cache_enable();
  while (take_streams(none) && serve_call(invocation)) {
    while (waitpid(-1, NULL, WNOHANG) > 0) { /* a holder, or a guardian that was left to finish */
    }
  }
  return EXIT_SUCCESS;
}
