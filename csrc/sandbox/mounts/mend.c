/* The sandbox's end of its mender: see sandbox/mend/mender.h. */
#include "sandbox/mend/mender.h"
#include "sandbox/service.h"

#include "os/descriptor.h"
#include "os/process.h"
#include "sandbox/mounts/reach.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000, LONGEST_REPORT = 4 * PATH_MAX };

struct mending {
  struct sandbox *sandbox;
  struct process mender;
  int socket; /* under one number for every mender, since libuv cannot be given another */
  uv_poll_t poll;
  bool wanted;
};

/* A call in another process counts on this, so a mender runs even where it turns out to be kept out. */
bool backend_mends(const struct choice *choice) {
  return mounts_seem_changeable(choice);
}

/* Its exit takes milliseconds, so it is reaped when the next one leaves, if this process lives that long. */
static void let_go(struct mending *self) {
  static struct process leaving;
  (void)uv_poll_stop(&self->poll); /* which cannot fail */
  (void)process_end(&leaving, PATIENCE_MS);
  leaving = self->mender;
  self->mender = (struct process){0};
}

/* No grace: a file is in plain sight for as long as anything runs. */
static bool give_up(struct mending *self, const char *cause, struct failure *why) {
  process_signal(&self->mender, SIGKILL);
  let_go(self);
  if (why) {
    return fail(why, "%s", cause);
  }
  sandbox_alarm(self->sandbox, cause);
  sandbox_kill(self->sandbox);
  return false;
}

static bool answers_in_time(const struct mending *self) {
  bool ready = false;
  for (long long end = clock_milliseconds() + PATIENCE_MS; !ready && clock_milliseconds() < end;) {
    ready = descriptor_is_ready(self->socket, PATIENCE_MS); /* a signal ends the wait too */
  }
  return ready;
}

/* Returns whether the mender is still there. With `why`, a failure is for the caller to deal with. */
static bool hear(struct mending *self, bool *done, struct failure *why) {
  static char text[LONGEST_REPORT + 1];
  struct mender_report report;
  if (!answers_in_time(self) || !descriptor_read_all(self->socket, &report, sizeof report) ||
      report.length > LONGEST_REPORT || !descriptor_read_all(self->socket, text, report.length)) {
    return give_up(self, "The process that restores the sandbox's guards has failed, so the sandbox was stopped.", why);
  }
  text[report.length] = '\0';
  *done = report.kind == REPORT_DONE;
  self->sandbox->outdated |= report.kind == REPORT_OUTDATED;
  if (report.kind == REPORT_ALARM) {
    sandbox_alarm(self->sandbox, text);
  }
  return report.kind != REPORT_FAILED || give_up(self, text, why);
}

static bool await_answer(struct mending *self, struct failure *why) {
  bool done = false;
  while (!done && hear(self, &done, why)) {
  }
  return done;
}

static void on_report(uv_poll_t *poll, int status, int events) {
  struct mending *self = poll->data;
  (void)status, (void)events;
  if (descriptor_is_ready(self->socket, 0)) { /* or it has been read since the loop looked */
    (void)hear(self, &(bool){false}, NULL);
  }
}

static bool ask(struct mending *self, char request) {
  (void)(self->mender.pid > 0 && socket_send(self->socket, &request, 1, NULL, 0)); /* its silence would be noticed */
  return self->mender.pid > 0;
}

/* Before the call's own check, which announces what has been set aside. */
static void finish(void *state) {
  struct mending *self = state;
  if (ask(self, REQUEST_FINISH) && await_answer(self, NULL)) {
    let_go(self);
  }
}

static const struct restorer *find_restorer(void) {
  const struct restorer *restorer = NULL;
  for (size_t i = 0; services[i] && !restorer; i++) {
    restorer = services[i]->restorer;
  }
  return restorer;
}

static bool take_socket(struct mending *self) {
  struct sandbox *sandbox = self->sandbox;
  cleanup_fd int socket = self->mender.ends[MENDER_SOCKET];
  self->mender.ends[MENDER_SOCKET] = -1;
  if (self->socket >= 0) {
    return dup2(socket, self->socket) >= 0 && fcntl(self->socket, F_SETFD, FD_CLOEXEC) == 0;
  }
  if (uv_poll_init(sandbox->loop, &self->poll, socket) != 0) {
    return false;
  }
  sandbox_adopt(sandbox, &self->poll);
  self->poll.data = self;
  self->socket = socket;
  socket = -1;
  return true;
}

static bool start_mender(struct mending *self, const struct plan *plan, bool busy, struct failure *why) {
  const struct sandbox *sandbox = self->sandbox;
  struct child child = {.function = mender_run,
                        .context = &(struct mender_setup){plan, find_restorer(), busy},
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, SOCKET_TO_CHILD, sandbox->mount_namespace,
                                    sandbox->mount_table, sandbox->root),
                        CHILD_DETACHED};
  if (!process_start(&self->mender, child) || !take_socket(self) ||
      uv_poll_start(&self->poll, UV_READABLE, on_report) != 0) {
    fail_errno(why, "cannot start the process that restores the sandbox's guards");
    process_kill(&self->mender);
    return false;
  }
  return await_answer(self, why);
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct mending *self = state;
  (void)why;
  *self = (struct mending){sandbox, .socket = -1, .wanted = backend_mends(sandbox->setup.choice)};
  sandbox->wants_namespaces |= self->wanted;
  return true;
}

static bool on_ready(void *state, struct failure *why) {
  struct mending *self = state;
  if (self->wanted && self->sandbox->root < 0) {
    return fail(why, "the sandbox has not shown its files, so its guards cannot be kept");
  }
  return !self->wanted || start_mender(self, self->sandbox->plan, false, why);
}

/* The call waits for the answer, since whatever the host has replaced meanwhile is still uncovered. */
static void on_busy(void *state, bool busy) {
  struct mending *self = state;
  (void)(ask(self, busy ? REQUEST_BUSY : REQUEST_IDLE) && busy && await_answer(self, NULL));
}

/* A mender has the Plan that it was forked with. The next looks at every name as it starts. */
static bool update(void *state, const struct plan *plan, struct failure *why) {
  struct mending *self = state;
  if (self->mender.pid == 0) {
    return !self->wanted || fail(why, "its guards are not being kept");
  }
  finish(self);
  if (!start_mender(self, plan, self->sandbox->busy, why)) {
    sandbox_alarm(self->sandbox, why->message);
    sandbox_kill(self->sandbox);
    return false;
  }
  return true;
}

static void collect(void *state) {
  struct mending *self = state;
  (void)(ask(self, REQUEST_COLLECT) && await_answer(self, NULL));
}

/* With the Plan that it has, it would cover again what the update uncovers. Its answer shows that it has paused. */
static void on_updating(void *state, bool updating) {
  struct mending *self = state;
  on_busy(self, !updating && self->sandbox->busy);
  if (updating && self->sandbox->busy) {
    collect(self);
  }
}

static void stop(void *state) {
  struct mending *self = state;
  descriptor_close(&self->socket);
}

const struct service mend_service = {
    sizeof(struct mending), start,       on_ready, update, on_updating, on_busy, .collect = collect,
    .on_exit = finish,      .stop = stop};
