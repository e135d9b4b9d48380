#include "sandbox/supervisor.h"

#include "base/json.h"
#include "base/path.h"
#include "base/version.h"
#include "sandbox/lasting/protocol.h"
#include "sandbox/orders.h"
#include "sandbox/signals.h"
#include "sandbox/streams.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  BACKSTOP_MS = GRACE_MS + 2000, /* for when enter itself does not answer */
  LAST_BREATH_MS = 50,           /* a process namespace ends just after its first process has closed its descriptors */
};

struct supervisor {
  struct call *call;
  struct outcome *outcome;
  struct arena *arena;
  struct streams streams;
  struct sandbox own;
  struct control door, holder, *enter;
  int complaints; /* of a call behind a door; or -1 */
  uv_timer_t timer;
  struct signals signals;
  uv_pipe_t channel;
  bool ended, lost;
  bool over, left; /* no process is left; the holder has had its say */
  char answer[64]; /* the editor's, as far as it has come */
  size_t answer_length;
  char chunk[4096];
};

static void give_up(void *context) {
  struct supervisor *self = context;
  if (self->call->sandbox) {
    (void)(self->own.exited || uv_process_kill(&self->own.process, SIGKILL));
  } else {
    control_send(&self->holder, (struct frame){HOLDER_ABORT}, NULL, NULL, 0);
  }
}

static void on_backstop(uv_timer_t *timer) {
  give_up(timer->data);
}

static void end_command(struct supervisor *self, int signal, bool *cause) {
  if (!self->signals.ending && !self->ended && !self->over) {
    self->signals.ending = *cause = true;
    control_send(self->enter, (struct frame){FRAME_SIGNAL, .number = signal}, NULL, NULL, 0);
    (void)uv_timer_start(&self->timer, on_backstop, BACKSTOP_MS, 0);
  }
}

static void on_timeout(uv_timer_t *timer) {
  struct supervisor *self = timer->data;
  end_command(self, SIGTERM, &self->outcome->timed_out);
}

static void cancel(void *context, int signal) {
  struct supervisor *self = context;
  end_command(self, signal, &self->outcome->cancelled);
}

static void before_stop(void *context) {
  const struct supervisor *self = context;
  call_suspend(self->call);
}

static void stop_if_done(struct supervisor *self) {
  if (self->over && self->left) {
    uv_stop(&self->call->loop);
  }
}

static void on_over(void *context) {
  struct supervisor *self = context;
  if (!self->over && !self->left) {
    control_send(&self->holder, (struct frame){HOLDER_LEAVE}, NULL, NULL, 0);
  }
  self->over = true;
  (void)uv_timer_stop(&self->timer);
  stop_if_done(self);
}

static void on_started(struct supervisor *self) {
  self->outcome->started = true;
  if (!streams_attach(&self->streams)) {
    call_fail(self->call, text_format(self->arena, "cannot pass output on: %s", strerror(errno)));
    end_command(self, SIGTERM, &self->outcome->cancelled);
  }
  if (self->call->exec->inheritance) {
    inheritance_started(self->call->exec->inheritance);
  }
  signals_begin(&self->signals);
  if (self->call->starter >= 0) {
    const char *report = json_write_exact(self->arena, outcome_encode(self->arena, self->outcome));
    (void)descriptor_write(self->call->starter, report, strlen(report)); /* the job stays, whoever has gone */
    descriptor_close(&self->call->starter);
  }
}

static void hear_enter(void *context, const struct frame *frame, const char *rest) {
  struct supervisor *self = context;
  struct ending ending;
  if (frame->kind == FRAME_STARTED && !self->outcome->started) {
    on_started(self);
  } else if (frame->kind == FRAME_ENDED && frame->size == sizeof ending && !self->ended) {
    memcpy(&ending, rest, sizeof ending);
    self->ended = true;
    self->outcome->code = ending.code;
    self->outcome->signal = ending.signal;
    self->outcome->leftovers = ending.leftovers;
  } else if (self->outcome->started && !self->ended) {
    signals_hear(&self->signals, frame);
  }
}

static void on_door_frame(struct control *door, const struct frame *frame, const char *rest, int *fds) {
  struct supervisor *self = door->owner;
  (void)fds;
  hear_enter(self, frame, rest);
  if (self->ended) {
    on_over(self);
  }
}

static void on_door_end(struct control *door) {
  struct supervisor *self = door->owner;
  self->lost = !self->ended;
  on_over(self);
}

static bool hear(void *context, const struct event *event) {
  const struct supervisor *self = context;
  return call_hear(self->call, event);
}

/* Without our word the holder does not widen the sandbox. */
static void replan(struct supervisor *self, const char *job) {
  struct sandbox_spec spec = *self->call->spec;
  struct failure why;
  if (self->over || (visit_adopt(&spec, job, &why) && call_widen(self->call, spec.request->plan, &why))) {
    control_send(&self->holder, (struct frame){HOLDER_REPLAN}, NULL, NULL, 0);
  } else {
    (void)call_hear(self->call, &(struct event){EVENT_ALARM, why.message});
  }
}

static void on_holder_frame(struct control *holder, const struct frame *frame, const char *rest, int *fds) {
  struct supervisor *self = holder->owner;
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct strings words = frame_words(&scratch, rest, frame->size);
  struct event event;
  (void)fds;
  if (frame->kind == HOLDER_EVENT && event_read(&words, &event)) {
    (void)call_hear(self->call, &event); /* a question that nobody hears expires */
  } else if (frame->kind == HOLDER_STOP && !self->over) {
    (void)call_hear(self->call, &(struct event){EVENT_NOTE, rest});
    end_command(self, SIGTERM, &self->outcome->cancelled);
  } else if (frame->kind == HOLDER_REPLAN) {
    replan(self, rest);
  } else if (frame->kind == HOLDER_DONE) {
    self->left = true;
    stop_if_done(self);
  }
}

static void on_holder_end(struct control *holder) {
  struct supervisor *self = holder->owner;
  if (!self->over) {
    (void)call_hear(self->call, &(struct event){EVENT_NOTE, "It was stopped, because its sandbox's holder has ended."});
    end_command(self, SIGTERM, &self->outcome->cancelled);
  }
  self->left = true;
  stop_if_done(self);
}

/* "NUMBER ANSWER" */
static void take_answer(struct supervisor *self) {
  char *word = NULL;
  int number = (int)strtol(self->answer, &word, 10);
  if (word == self->answer || *word++ != ' ') {
    return;
  }
  if (self->call->sandbox) {
    sandbox_answer(&self->own, number, word);
  } else {
    control_send(&self->holder, (struct frame){HOLDER_ANSWER, .number = number},
                 &(struct strings){(const char *[]){word}, 1}, NULL, 0);
  }
}

static void lend_chunk(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  struct supervisor *self = handle->data;
  (void)suggested;
  *buffer = uv_buf_init(self->chunk, sizeof self->chunk);
}

static void on_editor(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  struct supervisor *self = stream->data;
  if (count < 0) {
    (void)uv_read_stop(stream);
    end_command(self, SIGTERM, &self->outcome->cancelled);
  }
  for (ssize_t i = 0; i < count; i++) {
    if (buffer->base[i] == '\n') {
      self->answer[self->answer_length] = '\0';
      self->answer_length = 0;
      take_answer(self);
    } else if (self->answer_length + 1 < sizeof self->answer) {
      self->answer[self->answer_length++] = buffer->base[i];
    }
  }
}

static int take_control(struct control *control, uv_loop_t *loop, int *fd) {
  int taken = *fd;
  *fd = -1;
  return taken < 0 ? 0 : control_open(control, loop, taken);
}

static bool listen_for_events(struct supervisor *self, struct failure *why) {
  struct call *call = self->call;
  self->holder = (struct control){.owner = self, LARGEST_HOLDER_FRAME, on_holder_frame, on_holder_end};
  self->door = (struct control){.owner = self, sizeof(struct ending), on_door_frame, on_door_end};
  int channel = call->spec->channel, error = take_control(&self->holder, &call->loop, &call->visit->holder);
  error = error ? error : take_control(&self->door, &call->loop, &call->visit->door);
  self->signals = (struct signals){call->exec, self->enter, &self->holder, &self->streams.terminal,
                                   self,       cancel,      give_up,       before_stop};
  error = error ? error : signals_listen(&self->signals, &call->loop);
  if (!error && channel >= 0) {
    error = uv_pipe_init(&call->loop, &self->channel, 0);
    self->channel.data = self;
    error = error ? error : uv_pipe_open(&self->channel, fcntl(channel, F_DUPFD_CLOEXEC, LIFELINE_FD + 1));
    error = error ? error : uv_read_start((uv_stream_t *)&self->channel, lend_chunk, on_editor);
  }
  if (!error && call->exec->timeout > 0) {
    uv_update_time(&call->loop); /* a service may have waited */
    error = uv_timer_start(&self->timer, on_timeout, (uint64_t)(call->exec->timeout * 1000) + 1, 0);
  }
  return !error || fail(why, "cannot watch over the command: %s", uv_strerror(error));
}

static bool send_through_door(struct supervisor *self, int *streams, const struct strings *words, struct failure *why) {
  int ends[2];
  if (!descriptor_pipe(ends)) {
    return fail_errno(why, "cannot make a pipe");
  }
  cleanup_fd int theirs = streams[DOOR_COMPLAINTS] = ends[1];
  self->complaints = ends[0];
  control_send(&self->door, (struct frame){FRAME_EXEC}, words, streams, DOOR_STREAM_COUNT);
  return true;
}

static bool start(struct supervisor *self, struct scanner *scanner, struct failure *why) {
  struct call *call = self->call;
  struct inheritance *inheritance = call->exec->inheritance;
  struct strings words = {0};
  if (inheritance && backend_has_mounts(call->setup.choice->builtin) && !call->setup.plan->root.foreign &&
      !inheritance_seal_files(inheritance, call->setup.plan, why)) {
    return false;
  }
  if (!streams_open(&self->streams, scanner, inheritance, call->visit->terminals, call->visit->flags & DOOR_COMPANY,
                    why)) {
    return false;
  }
  self->streams.terminal.read_ahead = call->setup.plan->root.foreign;
  self->own.setup.terminal = call->setup.terminal = self->streams.terminal.whole;
  const int *inner = self->streams.inner;
  int streams[DOOR_STREAM_COUNT] = {inner[STDIN_FILENO], inner[STDOUT_FILENO], -1, inner[STDERR_FILENO],
                                    call->lifeline[1]};
  struct descriptors extra = streams_beyond(&self->streams, inheritance, call->setup.plan, &words);
  if (!orders_for_call(call, &words, why) || !listen_for_events(self, why) ||
      !(call->sandbox ? sandbox_launch(&self->own, streams, &words, why)
                      : send_through_door(self, streams, &words, why))) {
    return false;
  }
  if (inheritance) {
    inheritance_launched(inheritance);
  }
  list_each(fd, &extra) {
    control_send(self->enter, (struct frame){FRAME_DESCRIPTOR}, NULL, fd, 1);
  }
  return true;
}

struct supervisor *supervisor_open(struct call *call) {
  struct arena *arena = call->setup.plan->arena;
  struct supervisor *self = arena_new(arena, struct supervisor);
  struct failure why;
  *self = (struct supervisor){call, &call->outcome, arena, STREAMS_NONE, .complaints = -1};
  (void)uv_timer_init(&call->loop, &self->timer); /* which cannot fail */
  self->timer.data = self;
  self->enter = &self->door;
  if (call->visit->door >= 0) {
    return self;
  }
  self->own = (struct sandbox){call->spec, call->exec, &call->loop, {self, hear, hear_enter, on_over}};
  self->enter = &self->own.control;
  self->left = true;
  call->sandbox = &self->own;
  if (!sandbox_open(&self->own, &why)) {
    call_fail(call, why.message);
  }
  call->outcome.cancelled = self->own.cancelled;
  call->setup.plan = self->own.plan;
  return self;
}

static void conclude_alone(struct supervisor *self) {
  struct outcome *outcome = self->outcome;
  sandbox_collect(&self->own);
  self->call->setup.overlaid = self->own.setup.overlaid;
  if (!self->ended) {
    outcome->code = self->own.code;
    outcome->signal = self->own.signal;
  }
  outcome->backend_failed = self->own.mount_failed && !self->signals.ending;
  self->call->visit->lost |= self->own.try_again && !self->signals.ending;
  if (!outcome->started && !self->signals.ending && !outcome->error && !self->own.error) {
    outcome->backend_failed = true;
    call_fail(self->call, sandbox_diagnose(&self->own));
  }
}

static void conclude_behind_door(struct supervisor *self) {
  struct outcome *outcome = self->outcome;
  if (!outcome->started && !self->signals.ending && !outcome->error) {
    ssize_t count =
        descriptor_is_ready(self->complaints, 0) ? read(self->complaints, self->chunk, sizeof self->chunk) : 0;
    self->call->visit->lost = count <= 0;
    call_fail(self->call, count > 0 ? backend_diagnose(self->arena, self->call->setup.choice,
                                                       text_slice(self->arena, self->chunk, (size_t)count))
                                    : "the sandbox ended, or could take no more processes, before the command started");
  } else if (self->lost) {
    outcome->signal = SIGKILL;
    outcome->code = 128 + SIGKILL;
    (void)call_hear(self->call, &(struct event){EVENT_NOTE, "The whole sandbox ended while the command ran, and any "
                                                            "background job with it."});
    (void)poll(NULL, 0, LAST_BREATH_MS);
  }
}

/* Only by its name can a program that is there to set the terminal be told from one that has left it in disorder. */
static enum terminal_end terminal_end_for(const struct supervisor *self) {
  const struct exec_spec *exec = self->call->exec;
  if (!self->ended || self->outcome->signal) {
    return TERMINAL_KILLED;
  }
  const char *name = exec->inheritance && exec->command.count > 0 ? path_name(exec->command.items[0]) : "";
  return text_index(WORDS("stty", "tput", "reset", "tset", "setterm", "printf", "echo"), name) >= 0 ? TERMINAL_AS_SET
                                                                                                    : TERMINAL_TIDY;
}

static void conclude_streams(struct supervisor *self, int error) {
  struct inheritance *inheritance = self->call->exec->inheritance;
  struct outcome *outcome = self->outcome;
  if (error) {
    list_push(self->arena, &outcome->notes, text_format(self->arena, "Some output was lost: %s.", strerror(error)));
    outcome->code = outcome->code ? outcome->code : EXIT_FAILURE;
  }
  if (inheritance) {
    inheritance_ended(inheritance, self->call->setup.plan, outcome, self->streams.terminal.interrupted);
  }
}

void supervisor_run(struct supervisor *self, struct scanner *scanner) {
  struct call *call = self->call;
  struct failure why;
  if (!call->outcome.error && !start(self, scanner, &why)) {
    call_fail(call, why.message);
  }
  if (call->outcome.error && call->sandbox && !self->own.exited) {
    sandbox_abandon(&self->own);
  }
  if (!call->outcome.error || call->sandbox) {
    (void)uv_run(&call->loop, UV_RUN_DEFAULT);
  }
  signals_end(&self->signals);
  control_close(&self->door, NULL);
  /* Kept, so that whoever waits for the call also waits for the check after it. */
  call->visit->holder = self->holder.open ? fcntl(self->holder.fd, F_DUPFD_CLOEXEC, 0) : call->visit->holder;
  control_close(&self->holder, NULL);
  int error = streams_close(&self->streams, terminal_end_for(self));
  call->sandbox ? conclude_alone(self) : conclude_behind_door(self);
  conclude_streams(self, error);
  descriptor_close(&self->complaints);
}

void supervisor_close(struct supervisor *self) {
  if (self->call->sandbox) {
    sandbox_close(&self->own);
    self->outcome->error = self->own.error ? self->own.error : self->outcome->error;
  }
  self->outcome->code = self->outcome->error ? EXIT_CANNOT_START : self->outcome->code;
}
