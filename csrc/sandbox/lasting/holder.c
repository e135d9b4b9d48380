#include "sandbox/lasting/holder.h"

#include "base/path.h"
#include "base/version.h"
#include "host/conversation.h"
#include "sandbox/lasting/claim.h"
#include "sandbox/lasting/client.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  STOP_MS = 2 * GRACE_MS + 3000, /* a guest's own backstop comes first */
  NAME_CHECK_MS = 2000,
  LARGEST_HELLO = 128,
};

void guest_send(struct guest *self, struct frame frame, const char *text) {
  control_send(&self->control, frame, &(struct strings){&text, text != NULL}, NULL, 0);
}

void guest_tell(struct guest *self, const struct event *event) {
  cleanup_arena struct arena scratch = arena_scratch(self->holder->arena);
  struct strings words = event_words(&scratch, event);
  control_send(&self->control, (struct frame){HOLDER_EVENT}, &words, NULL, 0);
}

void guest_rouse(const struct guest *self) {
#ifdef __linux__
  if (self->suspended && self->pid > 0) {
    (void)sigqueue(self->pid, SIGCONT, (union sigval){0}); /* or its deadline passes */
  }
#else
  (void)self;
#endif
}

void guest_stop(struct guest *self, const char *reason) {
  if (!self->deadline) {
    self->deadline = clock_milliseconds() + STOP_MS;
    guest_send(self, (struct frame){HOLDER_STOP}, reason);
    guest_rouse(self);
  }
}

size_t holder_count(const struct holder *self, enum guest_state state) {
  size_t count = 0;
  guests_each(guest, self) {
    count += guest->state == state;
  }
  return count;
}

static void free_guest(uv_handle_t *handle) {
  struct guest *self = (struct guest *)handle;
  free(self->command);
  free(self);
}

static void dismiss(struct guest *self) {
  struct guest **link = &self->holder->guests;
  while (*link != self) {
    link = &(*link)->next;
  }
  *link = self->next;
  control_close(&self->control, free_guest);
}

static void stop_all(struct holder *self) {
  self->stopping = true;
  name_release(self->link);
  guests_each(guest, self) {
    if (guest_runs(guest)) {
      guest_stop(guest, "It was stopped, because its sandbox was closed.");
    } else if (guest->state == GUEST_WAITING) {
      guest->state = GUEST_GREETED;
      control_hang_up(&guest->control);
    }
  }
}

/* Whether a guest is left whose call has run, or with a number, that job's. */
static bool has_call(const struct holder *self, int job) {
  guests_each(guest, self) {
    if (guest->state >= GUEST_INSIDE && guest->state <= GUEST_FINISHED && (!job || guest->job == job)) {
      return true;
    }
  }
  return false;
}

static long long first_deadline(const struct holder *self) {
  long long first = self->replan_deadline;
  guests_each(guest, self) {
    first = guest->deadline && (!first || guest->deadline < first) ? guest->deadline : first;
  }
  return first;
}

static long long idle_deadline(const struct holder *self) {
  bool has_work = !self->owned || self->phase != SANDBOX_CLOSED;
  double seconds = self->terms ? policy_number(terms_plan(self->terms)->policy, KEY_IDLE_TIMEOUT) : 0;
  return self->idle_since && has_work && !self->stopping ? self->idle_since + (long long)(seconds * 1000) : 0;
}

/* As when the state directory has been deleted. Nobody could list or stop them any more. */
static void stop_unnamed_jobs(struct holder *self) {
  guests_each(guest, self) {
    if (guest->job && guest_runs(guest) && name_is_lost(self->link)) {
      guest_stop(guest, "It was stopped, because its sandbox's name was deleted.");
    }
  }
}

/* An owner keeps its name, and what has been granted under it. */
static void on_timer(uv_timer_t *timer) {
  struct holder *self = timer->data;
  long long now = clock_milliseconds();
  for (struct guest *next, *guest = self->guests; guest; guest = next) {
    next = guest->next;
    if (guest->deadline && now >= guest->deadline) { /* somebody has suspended it */
      if (guest->state == GUEST_INSIDE) {
        keeper_close(self);
      }
      dismiss(guest);
    }
  }
  stop_unnamed_jobs(self);
  if (idle_deadline(self) && now >= idle_deadline(self)) {
    self->owned ? keeper_close(self) : stop_all(self);
  }
  holder_settle(self);
}

static void set_timer(struct holder *self) {
  bool used = false, visited = self->phase == SANDBOX_CLOSING; /* being looked at is no use, but delays the end */
  bool has_jobs = false;
  guests_each(guest, self) {
    has_jobs |= guest->job && guest_runs(guest);
    used |= guest->state >= GUEST_WAITING && guest->state <= GUEST_FINISHED;
    visited |= guest->state != GUEST_WATCHING && guest->state != GUEST_UNKNOWN;
  }
  long long now = clock_milliseconds();
  self->idle_since = used ? 0 : self->idle_since ? self->idle_since : now;
  long long deadline = visited ? first_deadline(self) : idle_deadline(self);
  deadline = !deadline && has_jobs ? now + NAME_CHECK_MS : deadline;
  uv_update_time(self->loop);
  (void)(deadline ? uv_timer_start(&self->timer, on_timer, deadline > now ? (uint64_t)(deadline - now) : 0, 0)
                  : uv_timer_stop(&self->timer));
}

static bool follow_terms(struct holder *self, struct failure *why) {
  if (holder_count(self, GUEST_ALONE) > 0 && holder_count(self, GUEST_INSIDE) == 0) {
    const char *backend = self->terms->job.sandbox.selection.choice.name;
    return fail(why, "under %s, a command keeps the policy that it started with", backend ? backend : "no backend");
  }
  return self->phase != SANDBOX_OPEN || holder_count(self, GUEST_INSIDE) == 0 || keeper_update(self, why);
}

static void answer_granters(struct holder *self) {
  bool awaited = false;
  guests_each(guest, self) {
    awaited |= guest->state == GUEST_INSIDE && guest->replans > 0;
  }
  self->replan_deadline = awaited && clock_milliseconds() < self->replan_deadline ? self->replan_deadline : 0;
  guests_each(guest, self) {
    if (guest->state == GUEST_GRANTER && !self->replan_deadline && self->phase != SANDBOX_OPENING) {
      struct failure why;
      bool done = follow_terms(self, &why);
      guest->state = GUEST_GREETED;
      guest_send(guest, (struct frame){done ? HOLDER_DONE : HOLDER_REFUSED}, done ? NULL : why.message);
    }
  }
}

void holder_settle(struct holder *self) {
  answer_granters(self);
  guests_each(guest, self) {
    if (guest->state == GUEST_WAITING && !first_deadline(self)) {
      keeper_admit(guest);
    }
  }
  bool unused = holder_count(self, GUEST_INSIDE) == 0;
  if (unused && (self->stopping || (self->phase == SANDBOX_OPEN && self->sandbox.plan->stage))) {
    keeper_close(self);
  }
  bool any_left = false;
  guests_each(guest, self) {
    bool left = guest->state == GUEST_LEAVING && self->phase != SANDBOX_CLOSING;
    if (left || (guest->state == GUEST_STOPPER && guest->job && !has_call(self, guest->job))) {
      any_left |= left;
      guest->state = left ? GUEST_FINISHED : GUEST_GREETED;
      guest_send(guest, (struct frame){HOLDER_DONE}, NULL);
    }
  }
  if (self->phase == SANDBOX_OPEN) {
    if (any_left) {
      sandbox_inspect(&self->sandbox);
    }
    sandbox_set_busy(&self->sandbox, !unused);
  }
  set_timer(self);
  if (self->stopping && self->phase == SANDBOX_CLOSED && !has_call(self, 0)) {
    uv_stop(self->loop);
  }
}

static void stop_job(struct guest *stopper, int job, struct arena *arena) {
  struct holder *self = stopper->holder;
  if (job && !has_call(self, job)) {
    guest_send(stopper, (struct frame){HOLDER_REFUSED},
               text_format(arena, "the sandbox %s has no job %d; flemma-sandbox ps lists them", self->name, job));
    return;
  }
  guests_each(guest, self) {
    if (job && guest->job == job && guest_runs(guest)) {
      guest_stop(guest, "It was stopped by the user.");
    }
  }
  if (!job) {
    stop_all(self);
  }
  stopper->state = GUEST_STOPPER;
  stopper->job = job;
}

static void serve_request(struct guest *guest, const struct frame *frame, const struct strings *words,
                          struct arena *arena) {
  struct holder *self = guest->holder;
  struct failure why;
  switch (frame->kind) {
  case HOLDER_KNOCK:
  case HOLDER_JOB:
    if (self->stopping) {
      control_hang_up(&guest->control); /* it finds the name free */
    } else {
      frame->kind == HOLDER_KNOCK ? admission_knock(guest, frame->number, words) : admission_weigh(guest, frame, words);
    }
    break;
  case HOLDER_STOP:
    stop_job(guest, frame->number, arena);
    break;
  case HOLDER_LIST:
    guest_send(guest, (struct frame){HOLDER_DONE}, holder_listing(self, arena));
    break;
  case HOLDER_WATCH:
    guest_send(guest, (struct frame){HOLDER_DONE}, NULL);
    audience_admit(guest, frame->number);
    break;
  case HOLDER_DESCRIBE:
    guest_send(guest, (struct frame){self->terms ? HOLDER_DONE : HOLDER_REFUSED},
               self->terms ? self->terms->words.items[0] : "it has run nothing yet");
    break;
  case HOLDER_REFRESH:
    if (admission_renew(self, words, &why)) {
      guest->state = GUEST_GRANTER;
    } else {
      guest_send(guest, (struct frame){HOLDER_REFUSED}, why.message);
    }
    break;
  default:
    guest_send(guest, (struct frame){HOLDER_REFUSED}, "the sandbox was opened by another version; stop it");
  }
}

static void greet(struct guest *guest, const struct frame *frame, const char *name, int key) {
  bool known = frame->kind == HOLDER_HELLO && frame->number == HOLDER_VERSION && descriptors_same_file(key, KEY_FD) &&
               text_equal(name, guest->holder->name);
  guest->state = known ? GUEST_GREETED : GUEST_UNKNOWN;
  guest->control.largest = LARGEST_HOLDER_FRAME;
  if (!known) {
    dismiss(guest);
  }
}

static void on_frame(struct control *control, const struct frame *frame, const char *rest, int *fds) {
  struct guest *guest = control->owner;
  struct holder *self = guest->holder;
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct strings words = frame_words(&scratch, rest, frame->size);
  struct event event;
  bool is_open = self->phase == SANDBOX_OPEN;
  if (guest->state == GUEST_UNKNOWN) {
    greet(guest, frame, rest, fds[0]);
  } else if (frame->kind == HOLDER_LEAVE && guest->state == GUEST_INSIDE) {
    guest->state = GUEST_LEAVING;
    if (is_open) {
      sandbox_collect(&self->sandbox);
    }
  } else if (frame->kind == HOLDER_SUSPENDED) {
    guest->suspended = frame->number;
  } else if (frame->kind == HOLDER_REPLAN) {
    guest->replans -= guest->replans > 0;
  } else if (frame->kind == HOLDER_DONE) {
    guest->state = guest->state >= GUEST_INSIDE && guest->state <= GUEST_FINISHED ? GUEST_FINISHED : GUEST_GREETED;
    guest->checked = true;
  } else if (frame->kind == HOLDER_ABORT && guest->state == GUEST_INSIDE) {
    keeper_close(self);
  } else if (frame->kind == HOLDER_ANSWER && is_open) {
    sandbox_answer(&self->sandbox, frame->number, rest);
  } else if (frame->kind == HOLDER_EVENT && event_read(&words, &event)) {
    audience_relay(self, &event);
  } else if (guest->state == GUEST_GREETED) {
    serve_request(guest, frame, &words, &scratch);
  }
  holder_settle(self);
}

static void on_end(struct control *control) {
  struct guest *guest = control->owner;
  struct holder *self = guest->holder;
  if (guest->call && !guest->checked) {
    keeper_recover(self);
  }
  dismiss(guest);
  holder_settle(self);
}

static void welcome(struct holder *self, int fd, enum guest_state state) {
  struct guest *guest = calloc(1, sizeof *guest), **last = &self->guests;
  if (!guest) {
    close(fd);
    return;
  }
  size_t largest = state == GUEST_UNKNOWN ? LARGEST_HELLO : LARGEST_HOLDER_FRAME;
  *guest = (struct guest){{.owner = guest, largest, on_frame, on_end}, self, .state = state};
  guest->pid = socket_peer(fd);
  if (control_open(&guest->control, self->loop, fd) != 0) {
    free(guest);
    return;
  }
  while (*last) {
    last = &(*last)->next;
  }
  *last = guest;
  control_receive(&guest->control);
}

static void on_connection(uv_poll_t *poll, int status, int events) {
  uv_os_fd_t listener = -1;
  (void)status, (void)events;
  int fd = uv_fileno((uv_handle_t *)poll, &listener) == 0 ? accept(listener, NULL, NULL) : -1;
  if (fd >= 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0) {
    welcome(poll->data, fd, GUEST_UNKNOWN);
  } else {
    descriptor_close(&fd);
  }
}

static void on_owner_gone(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  (void)uv_poll_stop(poll);
  stop_all(poll->data);
  holder_settle(poll->data);
}

static void on_signal(uv_signal_t *handle, int signal) {
  (void)signal;
  stop_all(handle->data);
  holder_settle(handle->data);
}

static int watch(struct holder *self, int fd, uv_poll_cb callback) {
  uv_poll_t *poll = arena_new(self->arena, uv_poll_t);
  int error = uv_poll_init(self->loop, poll, fd);
  poll->data = self;
  return error ? error : uv_poll_start(poll, UV_READABLE, callback);
}

static int listen_for_events(struct holder *self, int listener) {
  static const int signals[] = {SIGTERM, SIGHUP, SIGINT};
  int error = uv_loop_init(self->loop);
  error = error ? error : uv_timer_init(self->loop, &self->timer);
  self->timer.data = self;
  error = error ? error : watch(self, listener, on_connection);
  error = error || !self->owned ? error : watch(self, OWNER_FD, on_owner_gone);
  for (size_t i = 0; i < COUNT_OF(signals) && !error; i++) {
    uv_signal_t *handle = arena_new(self->arena, uv_signal_t);
    error = uv_signal_init(self->loop, handle);
    handle->data = self;
    error = error ? error : uv_signal_start(handle, on_signal, signals[i]);
  }
  return error;
}

static void clean_up(struct holder *self) {
  struct host *host = self->terms ? terms_plan(self->terms)->host : NULL;
  if (host) {
    host->conversation = text_format(host->arena, "%d", (int)getpid());
    (void)conversation_end(host, &(struct failure){0}); /* or it is swept up once we are gone */
  }
  audience_forget(self);
  admission_tidy(self);
  terms_free(self->terms);
  self->terms = NULL; /* the last turn of the loop may still bring a signal, or the end of the owner */
  while (self->guests) {
    if (self->guests->state == GUEST_STOPPER) {
      guest_send(self->guests, (struct frame){HOLDER_DONE}, NULL);
    }
    dismiss(self->guests);
  }
  (void)uv_run(self->loop, UV_RUN_NOWAIT);
}

/* The two that protocol.h numbers are taken first, so that nothing else comes to have them. */
static bool reserve_descriptors(void) {
  bool reserved = dup2(STDIN_FILENO, SOCKET_FILE_FD) >= 0 && dup2(STDIN_FILENO, KEY_FD) >= 0;
  for (int fd = FIRST_GUEST_FD; fd <= KEY_FD; fd++) {
    reserved = reserved && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
  }
  return reserved;
}

int holder_run(struct arena *arena, const char *program, const char *link,
               struct evaluator (*evaluator)(struct arena *arena)) {
  struct holder *self = arena_new(arena, struct holder);
  struct failure why;
  struct stat owner;
  *self = (struct holder){arena_new(arena, uv_loop_t), arena, program, link, path_name(link), evaluator};
  if (!reserve_descriptors() || fstat(OWNER_FD, &owner) != 0) {
    return EXIT_USAGE;
  }
  self->owned = S_ISFIFO(owner.st_mode);
  int listener = name_claim(arena, link, &why), error = listener < 0 ? errno : -listen_for_events(self, listener);
  if (error) {
    const char *reason = listener < 0 ? why.message : strerror(error);
    name_release(link);
    (void)holder_send(arena, FIRST_GUEST_FD, (struct frame){HOLDER_REFUSED, .number = error},
                      &(struct strings){&reason, 1});
    return EXIT_CANNOT_START;
  }
  (void)holder_send(arena, FIRST_GUEST_FD, (struct frame){HOLDER_DONE}, NULL); /* or it is gone, and we soon are idle */
  welcome(self, FIRST_GUEST_FD, GUEST_GREETED);
  holder_settle(self);
  (void)uv_run(self->loop, UV_RUN_DEFAULT);
  clean_up(self);
  return EXIT_SUCCESS;
}
