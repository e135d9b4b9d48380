#include "sandbox/supervisor.h"

#include "base/version.h"
#include "feature/net/proxy.h"
#include "os/descriptor.h"
#include "sandbox/cgroup.h"
#include "sandbox/chain.h"
#include "sandbox/mask_watch.h"
#include "sandbox/overlays.h"
#include "sandbox/streams.h"
#include "wire/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BACKSTOP_MS = GRACE_MS + 2000 }; /* for when enter itself does not answer */

static const int handled_signals[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};

struct supervisor {
  const struct job *job;
  struct outcome *outcome;
  struct observer *observer;
  struct streams streams;
  uv_loop_t loop;
  uv_process_t process;
  uv_timer_t timer;
  uv_signal_t signals[COUNT_OF(handled_signals)];
  uv_pipe_t control, complaints, channel;
  uv_write_t options_written;
  struct masks masks;
  struct cgroups cgroups;
  struct broker *broker;
  struct buffer reports, complaint;
  bool started, ended, ending, uncovered;
  char chunk[4096];
};

static void send_bytes(struct supervisor *self, uv_write_t *request, const void *bytes, size_t length) {
  uv_buf_t buffer = uv_buf_init((char *)bytes, (unsigned)length);
  /* If this fails enter is gone, and its exit is what gets reported. */
  (void)uv_write(request, (uv_stream_t *)&self->control, &buffer, 1, NULL);
}

static void pass_signal(struct supervisor *self, int signal) {
  struct {
    uv_write_t request;
    unsigned char byte;
  } *message = arena_alloc(self->reports.arena, sizeof *message);
  message->byte = (unsigned char)signal;
  send_bytes(self, &message->request, &message->byte, 1);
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
  if (self->job->scheduled == SCHEDULED_STEP) {
    return; /* the command has had its own */
  }
  if (self->job->scheduled == SCHEDULED_BATCH) {
    pass_signal(self, signal | SIGNAL_FOR_COMMAND);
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

static void take_report(struct supervisor *self, const struct report *report) {
  if (report->kind == REPORT_STARTED && !self->started) {
    self->started = self->outcome->started = true;
    if (!streams_attach(&self->streams)) {
      self->outcome->error = text_format(self->reports.arena, "cannot pass output on: %s", strerror(errno));
      end_command(self, SIGTERM, &self->outcome->cancelled);
    }
  } else if (report->kind == REPORT_ENDED) {
    self->ended = true;
    self->outcome->code = report->code;
    self->outcome->signal = report->signal;
    self->outcome->leftovers = report->leftovers;
  }
}

static void take_bytes(struct supervisor *self, const uv_pipe_t *pipe, size_t count) {
  struct buffer *buffer = pipe == &self->control ? &self->reports : &self->complaint;
  if (buffer->length < sizeof self->chunk) {
    buffer_append(buffer, self->chunk, count);
  }
  while (self->reports.length >= sizeof(struct report)) {
    struct report report;
    memcpy(&report, self->reports.bytes, sizeof report);
    memmove(self->reports.bytes, self->reports.bytes + sizeof report, self->reports.length -= sizeof report);
    take_report(self, &report);
  }
}

static void lend_chunk(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  struct supervisor *self = handle->loop->data;
  (void)suggested;
  *buffer = uv_buf_init(self->chunk, sizeof self->chunk);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  struct supervisor *self = stream->loop->data;
  bool from_editor = stream == (uv_stream_t *)&self->channel;
  (void)buffer;
  if (count < 0) {
    (void)uv_read_stop(stream);
  }
  if (count < 0 && from_editor) {
    end_command(self, SIGTERM, &self->outcome->cancelled);
  } else if (count > 0 && from_editor) {
    broker_hear(self->broker, self->chunk, (size_t)count);
  } else if (count > 0) {
    take_bytes(self, (uv_pipe_t *)stream, (size_t)count);
  }
}

/* The exit can be noticed before the last words are. */
static void read_remainder(struct supervisor *self, const uv_pipe_t *pipe) {
  uv_os_fd_t fd = -1;
  ssize_t count;
  while (uv_fileno((const uv_handle_t *)pipe, &fd) == 0 && (count = read(fd, self->chunk, sizeof self->chunk)) > 0) {
    take_bytes(self, pipe, (size_t)count);
  }
}

static void close_handle(uv_handle_t *handle, void *unused) {
  (void)unused;
  if (!uv_is_closing(handle)) {
    uv_close(handle, NULL);
  }
}

static void close_handles(uv_loop_t *loop) {
  uv_walk(loop, close_handle, NULL);
}

static void on_backend_exit(uv_process_t *process, int64_t status, int signal) {
  struct supervisor *self = process->loop->data;
  read_remainder(self, &self->control);
  read_remainder(self, &self->complaints);
  if (!self->ended) {
    self->outcome->signal = signal;
    self->outcome->code = signal ? 128 + signal : (int)status;
  }
  broker_wind_down(self->broker, &self->loop, close_handles);
}

static int spawn(struct supervisor *self, const struct chain *chain) {
  const int *inner = self->streams.inner;
  uv_stdio_container_t stdio[] = {
      {UV_INHERIT_FD, {.fd = inner[STDIN_FILENO]}},
      {UV_INHERIT_FD, {.fd = inner[STDOUT_FILENO]}},
      {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&self->complaints}},
      [CONTROL_FD] = {UV_CREATE_PIPE | UV_READABLE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&self->control}},
      [COMMAND_STDERR_FD] = {UV_INHERIT_FD, {.fd = inner[STDERR_FILENO]}},
      [NETWORK_FD] = {self->broker ? UV_INHERIT_FD : UV_IGNORE, {.fd = broker_handover(self->broker)}},
      {self->observer->lifeline >= 0 ? UV_INHERIT_FD : UV_IGNORE, {.fd = self->observer->lifeline}},
  };
  uv_process_options_t options = {
      .exit_cb = on_backend_exit,
      .file = chain->argv.items[0],
      .args = (char **)chain->argv.items,
      .env = (char **)chain->environment,
      .flags = UV_PROCESS_DETACHED, /* or a Ctrl-C would kill the backend before the command could react */
      .stdio = stdio,
      .stdio_count = COUNT_OF(stdio),
  };
  return uv_spawn(&self->loop, &self->process, &options);
}

static int listen_for_events(struct supervisor *self) {
  int error = uv_timer_init(&self->loop, &self->timer);
  uv_pipe_t *pipes[] = {&self->control, &self->complaints, &self->channel};
  for (size_t i = 0; i < COUNT_OF(pipes) && !error; i++) {
    error = uv_pipe_init(&self->loop, pipes[i], 0);
  }
  for (size_t i = 0; i < COUNT_OF(handled_signals) && !error; i++) {
    error = uv_signal_init(&self->loop, &self->signals[i]);
    error = error ? error : uv_signal_start(&self->signals[i], on_signal, handled_signals[i]);
  }
  if (!error && self->job->channel >= 0) {
    error = uv_pipe_open(&self->channel, fcntl(self->job->channel, F_DUPFD_CLOEXEC, COMMAND_STDERR_FD + 1));
    error = error ? error : uv_read_start((uv_stream_t *)&self->channel, lend_chunk, on_read);
  }
  if (!error && self->job->timeout > 0) {
    error = uv_timer_start(&self->timer, on_timeout, (uint64_t)(self->job->timeout * 1000) + 1, 0);
  }
  return error;
}

static bool run_chain(struct supervisor *self, const struct chain *chain, struct failure *why) {
  int error = uv_loop_init(&self->loop);
  if (error) {
    return fail(why, "cannot start an event loop: %s", uv_strerror(error));
  }
  self->loop.data = self;
  error = listen_for_events(self);
  error = error ? error : masks_watch(&self->masks, &self->loop, on_mask_lost);
  error = error || !self->observer->attach ? error : self->observer->attach(self->observer, &self->loop);
  error = error ? error : broker_open(&self->broker, self->job, &self->loop, self->outcome);
  /* A child starts in its parent's cgroups, so we join them for the moment of the fork. */
  bool joined = error || cgroups_join(self->job, &self->cgroups, why);
  error = error || !joined ? error : spawn(self, chain);
  cgroups_leave(&self->cgroups);
  error = joined ? error : UV_ECANCELED;
  error = error ? error : uv_read_start((uv_stream_t *)&self->control, lend_chunk, on_read);
  error = error ? error : uv_read_start((uv_stream_t *)&self->complaints, lend_chunk, on_read);
  if (error) {
    broker_wind_down(self->broker, &self->loop, close_handles);
  } else {
    send_bytes(self, &self->options_written, chain->options.bytes, chain->options.length);
  }
  (void)uv_run(&self->loop, UV_RUN_DEFAULT);
  (void)uv_loop_close(&self->loop); /* every handle is closed by now */
  if (cgroups_ran_out_of_memory(&self->cgroups)) {
    list_push(self->reports.arena, &self->outcome->notes, "A process was killed for passing policy.limits.memory.");
  }
  broker_close(self->broker);
  cgroups_remove(&self->cgroups);
  return !error || (joined && fail(why, "cannot run %s: %s", chain->argv.items[0], uv_strerror(error)));
}

void supervise(const struct job *job, struct scanner *scanner, struct snapshot *before, struct observer *observer,
               struct outcome *outcome) {
  struct arena *arena = job->request->host->arena;
  struct supervisor *self = arena_new(arena, struct supervisor);
  *self = (struct supervisor){
      .job = job, .outcome = outcome, .observer = observer, .reports.arena = arena, .complaint.arena = arena};
  masks_hold(&self->masks, arena, before);
  struct overlays overlays = {.namespace = -1};
  if (job->selection.choice.builtin == &bwrap_backend) {
    overlays_mount(&overlays, job->request->plan);
  }
  struct chain chain;
  struct failure why;
  bool ran = streams_open(&self->streams, scanner, &why) &&
             chain_build(job, self->streams.terminal >= 0, &chain, &why) && run_chain(self, &chain, &why);
  streams_close(&self->streams);
  masks_release(&self->masks);
  overlays_release(&overlays);
  if (!ran) {
    outcome->error = text_copy(arena, why.message);
  } else if (!self->started && (!self->ending || self->uncovered) && !outcome->error) {
    outcome->backend_failed = true;
    outcome->error =
        self->complaint.length > 0
            ? backend_diagnose(arena, &job->selection.choice, self->complaint.bytes)
            : text_format(arena, "%s ended with status %d before the command started",
                          job->selection.choice.program ? job->selection.choice.program : chain.argv.items[0],
                          outcome->code);
  }
  outcome->code = outcome->error ? EXIT_CANNOT_START : outcome->code;
}
