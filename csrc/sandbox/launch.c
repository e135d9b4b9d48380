/* A sandbox's backend as a process, from its start until it has ended. */
#include "sandbox/sandbox.h"

#include "backend/launch.h"
#include "sandbox/orders.h"
#include "sandbox/service.h"

#include <signal.h>
#include <unistd.h>

enum { LONGEST_COMPLAINT = 4096 };

static char chunk[LONGEST_COMPLAINT];

static void take_complaint(struct sandbox *self, size_t count) {
  if (self->complaint.length < LONGEST_COMPLAINT) {
    buffer_append(&self->complaint, chunk, count);
  }
}

static void lend_chunk(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
  (void)handle, (void)suggested;
  *buffer = uv_buf_init(chunk, sizeof chunk);
}

static void on_complaint(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer) {
  (void)buffer;
  count < 0 ? (void)uv_read_stop(stream) : take_complaint(stream->data, (size_t)count);
}

static void take_namespaces(struct sandbox *self, int *fds) {
  int *places[READY_COUNT] = {[READY_MOUNTS] = &self->mount_namespace,
                              [READY_NETWORK] = &self->network_namespace,
                              [READY_MOUNT_TABLE] = &self->mount_table,
                              [READY_ROOT] = &self->root,
                              [READY_TERMINALS] = &self->terminals};
  for (size_t i = 0; i < READY_COUNT; i++) {
    *places[i] = fds[i];
    fds[i] = -1;
  }
  struct failure why;
  for (size_t i = 0; i < self->started; i++) {
    if (services[i]->on_ready && !services[i]->on_ready(self->states[i], &why)) {
      self->error = text_copy(self->arena, why.message);
      control_hang_up(&self->control);
      return;
    }
  }
  control_hold(&self->control, false);
}

static void on_frame(struct control *control, const struct frame *frame, const char *rest, int *fds) {
  struct sandbox *self = control->owner;
  if (frame->kind != FRAME_READY) {
    self->owner.on_frame(self->owner.self, frame, rest);
  } else if (control->holding && !self->error) {
    take_namespaces(self, fds);
  }
}

static void on_backend_exit(uv_process_t *process, int64_t status, int signal) {
  struct sandbox *self = process->data;
  uv_os_fd_t fd = -1;
  ssize_t count;
  control_receive(&self->control); /* the exit can be noticed before the last words are */
  while (uv_fileno((uv_handle_t *)&self->complaints, &fd) == 0 && (count = read(fd, chunk, sizeof chunk)) > 0) {
    take_complaint(self, (size_t)count);
  }
  self->signal = signal;
  self->code = signal ? 128 + signal : (int)status;
  sandbox_abandon(self);
}

static void on_backstop(uv_timer_t *timer) {
  struct sandbox *self = timer->data;
  if (!self->exited) {
    (void)uv_process_kill(&self->process, SIGKILL);
  }
}

void sandbox_kill(struct sandbox *self) {
  if (!self->killed && !self->exited) {
    self->killed = true;
    control_send(&self->control, (struct frame){FRAME_SIGNAL, .number = SIGKILL}, NULL, NULL, 0);
    self->backstop.data = self;
    (void)uv_timer_start(&self->backstop, on_backstop, self->control.holding ? 0 : GRACE_MS, 0);
  }
}

static int spawn(struct sandbox *self, const struct orders *orders, const int *streams, int socket) {
  uv_stdio_container_t stdio[] = {
      {UV_INHERIT_FD, {.fd = streams[DOOR_INPUT]}},
      {UV_INHERIT_FD, {.fd = streams[DOOR_OUTPUT]}},
      {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {.stream = (uv_stream_t *)&self->complaints}},
      [CONTROL_FD] = {UV_INHERIT_FD, {.fd = socket}},
      [COMMAND_STDERR_FD] = {UV_INHERIT_FD, {.fd = streams[DOOR_ERRORS]}},
      [LIFELINE_FD] = {streams[DOOR_LIFELINE] >= 0 ? UV_INHERIT_FD : UV_IGNORE, {.fd = streams[DOOR_LIFELINE]}},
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
  int error = uv_pipe_init(self->loop, &self->complaints, 0);
  if (error) {
    return error;
  }
  sandbox_adopt(self, &self->complaints);
  sandbox_adopt(self, &self->process); /* which has to be closed even if it does not start */
  error = uv_spawn(self->loop, &self->process, &options);
  self->process.data = self->complaints.data = self;
  if (!error) {
    (void)uv_read_start((uv_stream_t *)&self->complaints, lend_chunk, on_complaint); /* they are read at the exit too */
  }
  return error;
}

static bool start_backend(struct sandbox *self, const struct orders *orders, const int *streams, struct failure *why) {
  int ends[2];
  if (!descriptor_socket_pair(ends)) {
    return fail_errno(why, "cannot make a socket");
  }
  cleanup_fd int theirs = ends[1];
  self->control = (struct control){.owner = self, .largest = sizeof(struct ending), .on_frame = on_frame};
  int error = control_open(&self->control, self->loop, ends[0]);
  /* A child starts in its parent's cgroups, so we join them for the moment of the fork. */
  bool joined = error || cgroups_join(&self->setup, !self->only, &self->cgroups, why);
  error = error || !joined ? error : spawn(self, orders, streams, theirs);
  cgroups_leave(&self->cgroups);
  return joined && (!error || fail(why, "cannot run %s: %s", orders->argv.items[0], uv_strerror(error)));
}

bool sandbox_launch(struct sandbox *self, const int *streams, const struct strings *words, struct failure *why) {
  struct orders orders;
  if (backend_can(self->setup.choice->builtin, CAN_OVERLAY)) {
    overlays_begin(&self->overlays, &self->setup);
  }
  if (!self->setup.awaits_overlays) {
    overlays_finish(&self->overlays, &self->setup);
  }
  bool started = orders_build(self, &orders, why) && start_backend(self, &orders, streams, why);
  overlays_finish(&self->overlays, &self->setup);
  if (!started) {
    sandbox_abandon(self);
    return false;
  }
  struct strings options = {0}; /* the user's own variables come later, and win */
  if (self->setup.awaits_overlays) {
    redirect_options(&self->setup, &options);
  }
  strings_extend(self->arena, &options, orders.setup.items);
  self->program = self->setup.choice->program ? self->setup.choice->program : orders.argv.items[0];
  control_send(&self->control, (struct frame){FRAME_SETUP, .number = WIRE_VERSION}, &options, NULL, 0);
  control_hold(&self->control, self->wants_namespaces);
  control_send(&self->control, (struct frame){FRAME_EXEC}, words, NULL, 0);
  return true;
}

const char *sandbox_diagnose(const struct sandbox *self) {
  return self->complaint.length > 0 ? backend_diagnose(self->arena, self->setup.choice, self->complaint.bytes)
                                    : text_format(self->arena, "%s ended with status %d before the command started",
                                                  self->program, self->code);
}
