#include "sandbox/supervisor.h"

#include "base/version.h"
#include "os/descriptor.h"
#include "sandbox/cgroup.h"
#include "sandbox/control.h"
#include "sandbox/mask_watch.h"
#include "sandbox/orders.h"
#include "sandbox/service.h"
#include "sandbox/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BACKSTOP_MS = GRACE_MS + 2000 }; /* for when enter itself does not answer */

static const int handled_signals[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};

struct supervisor {
  struct call *call;
  struct outcome *outcome;
  struct arena *arena;
  struct streams streams;
  uv_process_t process;
  uv_timer_t timer;
  uv_signal_t signals[COUNT_OF(handled_signals)];
  struct control control;
  uv_pipe_t complaints, channel;
  struct masks masks;
  struct cgroups cgroups;
  struct buffer complaint;
  bool started, ended, ending, uncovered;
  char chunk[4096];
};

static void pass_signal(struct supervisor *self, int signal) {
  control_send(&self->control, (struct frame){FRAME_SIGNAL, self->call->id, signal}, NULL);
}

static void on_backstop(uv_timer_t *timer) {
  struct supervisor *self = timer->loop->data;
  (void)uv_process_kill(&self->process, SIGKILL);
}

static void end_command(struct supervisor *self, int signal, bool *cause) {
  if (!self->ending && !self->ended) {
    self->ending = *cause = true;
    pass_signal(self, signal);
    (void)uv_timer_start(&self->timer, on_backstop, BACKSTOP_MS, 0);
  }
}

static void on_timeout(uv_timer_t *timer) {
  struct supervisor *self = timer->loop->data;
  end_command(self, SIGTERM, &self->outcome->timed_out);
}

/* No grace: the file is in plain sight for as long as anything runs. */
static void on_mask_lost(uv_loop_t *loop) {
  struct supervisor *self = loop->data;
  self->ending = self->uncovered = true;
  pass_signal(self, SIGKILL);
  (void)uv_timer_start(&self->timer, on_backstop, GRACE_MS, 0);
}

static void on_signal(uv_signal_t *handle, int signal) {
  struct supervisor *self = handle->loop->data;
  if (self->call->exec->signals == SIGNALS_IGNORED) {
    return; /* the command has had its own */
  }
  if (self->call->exec->signals == SIGNALS_TO_COMMAND) {
    control_send(&self->control, (struct frame){FRAME_SIGNAL_COMMAND, self->call->id, signal}, NULL);
  } else if (signal == SIGTERM || signal == SIGHUP) {
    end_command(self, signal, &self->outcome->cancelled);
  } else if (signal == SIGWINCH && self->streams.terminal >= 0) {
    streams_resize(&self->streams);
  } else if (signal == SIGTSTP) {
    pass_signal(self, SIGSTOP);
    (void)raise(SIGSTOP);
    pass_signal(self, SIGCONT);
  } else {
    pass_signal(self, signal);
  }
}

static void set_network_up(struct supervisor *self, int namespace) {
  struct failure why;
  bool ready = true;
  for (size_t i = 0; ready && services[i]; i++) {
    ready = !services[i]->on_network || services[i]->on_network(self->call->sandbox->states[i], namespace, &why);
  }
  if (ready) {
    control_hold(&self->control, false);
  } else {
    self->outcome->error = text_format(self->arena, "cannot set the network up: %s", why.message);
    control_hang_up(&self->control);
  }
}

static void on_frame(struct control *control, const struct frame *frame, const char *rest, int fd) {
  struct supervisor *self = control->poll.loop->data;
  struct ending ending;
  if (frame->kind == FRAME_NETWORK && control->holding && !self->outcome->error) {
    set_network_up(self, fd);
  } else if (frame->kind == FRAME_STARTED && frame->call == self->call->id && !self->started) {
    self->started = self->outcome->started = true;
    masks_take_namespace(&self->masks, fd);
    if (!streams_attach(&self->streams)) {
      self->outcome->error = text_format(self->arena, "cannot pass output on: %s", strerror(errno));
      end_command(self, SIGTERM, &self->outcome->cancelled);
    }
  } else if (frame->kind == FRAME_ENDED && frame->call == self->call->id && frame->size == sizeof ending) {
    memcpy(&ending, rest, sizeof ending);
    self->ended = true;
    self->outcome->code = ending.code;
    self->outcome->signal = ending.signal;
    self->outcome->leftovers = ending.leftovers;
  }
}

static void take_complaint(struct supervisor *self, size_t count) {
  if (self->complaint.length < sizeof self->chunk) {
    buffer_append(&self->complaint, self->chunk, count);
  }
}

static void lend_chunk(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  struct supervisor *self = handle->loop->data;
  (void)suggested;
  *buffer = uv_buf_init(self->chunk, sizeof self->chunk);
}

static void on_complaint(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  (void)buffer;
  count < 0 ? (void)uv_read_stop(stream) : take_complaint(stream->loop->data, (size_t)count);
}

static void on_editor(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  struct supervisor *self = stream->loop->data;
  (void)buffer;
  if (count < 0) {
    (void)uv_read_stop(stream);
    end_command(self, SIGTERM, &self->outcome->cancelled);
  }
  for (size_t i = 0; count > 0 && services[i]; i++) {
    if (services[i]->on_editor) {
      services[i]->on_editor(self->call->sandbox->states[i], self->chunk, (size_t)count);
    }
  }
}

static void on_backend_exit(uv_process_t *process, int64_t status, int signal) {
  struct supervisor *self = process->loop->data;
  uv_os_fd_t fd = -1;
  ssize_t count;
  control_receive(&self->control); /* the exit can be noticed before the last words are */
  while (uv_fileno((uv_handle_t *)&self->complaints, &fd) == 0 &&
         (count = read(fd, self->chunk, sizeof self->chunk)) > 0) {
    take_complaint(self, (size_t)count);
  }
  if (!self->ended) {
    self->outcome->signal = signal;
    self->outcome->code = signal ? 128 + signal : (int)status;
  }
  self->call->holds++;
  for (size_t i = 0; services[i]; i++) {
    if (services[i]->on_exit) {
      services[i]->on_exit(self->call->sandbox->states[i]);
    }
  }
  call_release(self->call);
}

static int spawn(struct supervisor *self, const struct orders *orders) {
  const int *inner = self->streams.inner;
  uv_stdio_container_t stdio[] = {
      {UV_INHERIT_FD, {.fd = inner[STDIN_FILENO]}},
      {UV_INHERIT_FD, {.fd = inner[STDOUT_FILENO]}},
      {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&self->complaints}},
      [CONTROL_FD] = {UV_INHERIT_FD, {.fd = self->control.theirs}},
      [COMMAND_STDERR_FD] = {UV_INHERIT_FD, {.fd = inner[STDERR_FILENO]}},
      {self->call->lifeline >= 0 ? UV_INHERIT_FD : UV_IGNORE, {.fd = self->call->lifeline}},
  };
  uv_process_options_t options = {
      .exit_cb = on_backend_exit,
      .file = orders->argv.items[0],
      .args = (char **)orders->argv.items,
      .env = (char **)orders->environment,
      .flags = UV_PROCESS_DETACHED, /* or a Ctrl-C would kill the backend before the command could react */
      .stdio = stdio,
      .stdio_count = COUNT_OF(stdio),
  };
  int error = uv_spawn(&self->call->loop, &self->process, &options);
  descriptor_close(&self->control.theirs);
  return error;
}

static int listen_for_events(struct supervisor *self) {
  int channel = self->call->sandbox->spec.channel, error = control_open(&self->control, self->arena, &self->call->loop);
  error = error ? error : uv_timer_init(&self->call->loop, &self->timer);
  uv_pipe_t *pipes[] = {&self->complaints, &self->channel};
  for (size_t i = 0; i < COUNT_OF(pipes) && !error; i++) {
    error = uv_pipe_init(&self->call->loop, pipes[i], 0);
  }
  for (size_t i = 0; i < COUNT_OF(handled_signals) && !error; i++) {
    error = uv_signal_init(&self->call->loop, &self->signals[i]);
    error = error ? error : uv_signal_start(&self->signals[i], on_signal, handled_signals[i]);
  }
  if (!error && channel >= 0) {
    error = uv_pipe_open(&self->channel, fcntl(channel, F_DUPFD_CLOEXEC, COMMAND_STDERR_FD + 1));
    error = error ? error : uv_read_start((uv_stream_t *)&self->channel, lend_chunk, on_editor);
  }
  if (!error && self->call->exec->timeout > 0) {
    error = uv_timer_start(&self->timer, on_timeout, (uint64_t)(self->call->exec->timeout * 1000) + 1, 0);
  }
  return error;
}

static bool carry_out(struct supervisor *self, const struct orders *orders, struct failure *why) {
  struct call *call = self->call;
  call->loop.data = self;
  uv_update_time(&call->loop); /* a service may have waited */
  int error = listen_for_events(self);
  error = error ? error : masks_watch(&self->masks, &call->loop, on_mask_lost);
  /* A child starts in its parent's cgroups, so we join them for the moment of the fork. */
  bool joined = error || cgroups_join(&call->setup, &self->cgroups, why);
  error = error || !joined ? error : spawn(self, orders);
  cgroups_leave(&self->cgroups);
  error = joined ? error : UV_ECANCELED;
  error = error ? error : uv_read_start((uv_stream_t *)&self->complaints, lend_chunk, on_complaint);
  if (error) {
    call->holds++;
    call_release(call);
  } else {
    control_send(&self->control, (struct frame){FRAME_SETUP, 0, WIRE_VERSION}, &orders->setup);
    control_hold(&self->control, call->hands_network_over);
    control_send(&self->control, (struct frame){FRAME_EXEC, call->id}, &orders->exec);
  }
  (void)uv_run(&call->loop, UV_RUN_DEFAULT);
  control_close(&self->control);
  if (cgroups_ran_out_of_memory(&self->cgroups)) {
    list_push(self->arena, &self->outcome->notes, "A process was killed for passing policy.limits.memory.");
  }
  cgroups_remove(&self->cgroups);
  return !error || (joined && fail(why, "cannot run %s: %s", orders->argv.items[0], uv_strerror(error)));
}

void supervise(struct call *call, struct scanner *scanner, struct snapshot *before) {
  struct arena *arena = call->setup.plan->arena;
  const struct choice *choice = call->setup.choice;
  struct outcome *outcome = &call->outcome;
  struct supervisor *self = arena_new(arena, struct supervisor);
  *self = (struct supervisor){call, outcome, arena, .control.on_frame = on_frame, .complaint.arena = arena};
  masks_hold(&self->masks, call->setup.plan, before);
  struct orders orders;
  struct failure why;
  bool ran = streams_open(&self->streams, scanner, &why);
  call->setup.terminal = self->streams.terminal >= 0;
  ran = ran && orders_build(call, &orders, &why) && carry_out(self, &orders, &why);
  streams_close(&self->streams);
  masks_release(&self->masks);
  if (!ran) {
    outcome->error = text_copy(arena, why.message);
  } else if (!self->started && (!self->ending || self->uncovered) && !outcome->error) {
    outcome->backend_failed = true;
    outcome->error = self->complaint.length > 0
                         ? backend_diagnose(arena, choice, self->complaint.bytes)
                         : text_format(arena, "%s ended with status %d before the command started",
                                       choice->program ? choice->program : orders.argv.items[0], outcome->code);
  }
  outcome->code = outcome->error ? EXIT_CANNOT_START : outcome->code;
}
