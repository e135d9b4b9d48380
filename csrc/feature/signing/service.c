/* Listens for the sandbox. No process runs until a command connects; each connection then gets a monitor. */
#include "sandbox/service.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/signing/monitor.h"
#include "feature/signing/rules.h"
#include "host/conversation.h"
#include "os/process.h"
#include "os/socket.h"
#include "wire/shim_format.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MOST_CONNECTIONS = 32, ENDING_MS = 200 };

struct signing {
  struct sandbox *sandbox; /* NULL unless it has anything to close */
  const char *socket, *mark;
  bool filters_agent;
  int listener, notes[2];
  uv_poll_t connections, news;
  struct process monitors[MOST_CONNECTIONS];
};

/* Reaps those that have ended, and returns a place for another; or NULL. */
static struct process *reap(struct signing *self) {
  struct process *vacant = NULL;
  for (struct process *monitor = self->monitors; monitor < self->monitors + MOST_CONNECTIONS; monitor++) {
    (void)process_wait(monitor, 0);
    vacant = monitor->pid == 0 ? monitor : vacant;
  }
  return vacant;
}

static void collect(void *state) {
  struct signing *self = state;
  char text[LONGEST_NOTE + 1];
  if (!self->sandbox) {
    return;
  }
  (void)reap(self);
  for (ssize_t size; (size = recv(self->notes[0], text, LONGEST_NOTE, MSG_DONTWAIT)) > 0;) {
    text[size] = '\0';
    sandbox_note(self->sandbox, text);
  }
}

static void on_news(uv_poll_t *handle, int status, int events) {
  (void)status, (void)events;
  collect(handle->data);
}

static void on_connection(uv_poll_t *handle, int status, int events) {
  struct signing *self = handle->data;
  const struct plan *plan = self->sandbox->plan;
  (void)status, (void)events;
  cleanup_fd int connection = accept(self->listener, NULL, NULL);
  struct process *vacant = connection >= 0 ? reap(self) : NULL;
  struct monitor monitor = {plan, self->sandbox->process.pid,
                            !backend_loss(self->sandbox->setup.choice->builtin, plan, KEY_GUARD_GIT)};
  struct child child = {.function = monitor_serve,
                        .context = &monitor,
                        DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, connection, self->notes[1]),
                        CHILD_DETACHED | CHILD_DIES_WITH_US,
                        .directory = "/"};
  if (connection >= 0 && !(vacant && process_start(vacant, child))) {
    sandbox_note(self->sandbox, "The sandbox refused a request to sign, since too many were open at once.");
  }
}

/* One directory for each copy of enter, so that two installations can share a home. */
static const char *make_stand_ins(const struct plan *plan, const char *directory) {
  const char *enter = walk_path(plan->host, plan->host->enter).node->path;
  const char *own = path_join(plan->arena, directory, digest(plan->arena, enter, 8));
  bool made = directory_create(own, 0700);
  for (size_t i = 0; made && i < FORMAT_COUNT; i++) {
    made = symlink(enter, text_format(plan->arena, "%s/" STAND_IN_PREFIX "%s", own, formats[i].name)) == 0 ||
           errno == EEXIST;
  }
  return made ? own : NULL;
}

/* Its name is short, for ssh's sake. Those that a killed supervisor has left on this machine go. */
static const char *name_socket(const struct plan *plan, const char *directory) {
  const char *machine = text_format(plan->arena, "%s.", digest(plan->arena, machine_directory(plan->host, ""), 4));
  const char *own = text_format(plan->arena, "%s/%s%d", directory, machine, (int)getpid());
  struct strings paths = directory_paths(plan->arena, directory, machine, "");
  list_each(path, &paths) {
    if (text_equal(*path, own) || process_is_gone(text_after(path_name(*path), machine))) {
      (void)unlink(*path); /* or by the next sweep */
    }
  }
  return own;
}

static bool watch(struct signing *self, uv_poll_t *handle, int fd, uv_poll_cb callback) {
  if (uv_poll_init(self->sandbox->loop, handle, fd) != 0) {
    return false;
  }
  handle->data = self;
  sandbox_adopt(self->sandbox, handle);
  return uv_poll_start(handle, UV_READABLE, callback) == 0;
}

static bool listen_at(struct signing *self, const char *path) {
  self->listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (self->listener < 0 || fcntl(self->listener, F_SETFD, FD_CLOEXEC) != 0 ||
      !socket_reach(self->sandbox->plan->arena, self->listener, path, true)) {
    return false;
  }
  self->socket = path;
  return listen(self->listener, SOMAXCONN) == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, self->notes) == 0 &&
         fcntl(self->notes[0], F_SETFD, FD_CLOEXEC) == 0 && fcntl(self->notes[1], F_SETFD, FD_CLOEXEC) == 0 &&
         watch(self, &self->connections, self->listener, on_connection) &&
         watch(self, &self->news, self->notes[0], on_news);
}

/* This is how git passes -c on, so it holds whatever the config files say. */
static void teach_git(struct sandbox *sandbox, const char *stand_ins, const char *socket) {
  struct arena *arena = sandbox->plan->arena;
  struct git_settings settings = {0};
  for (size_t i = 0; i < FORMAT_COUNT; i++) {
    list_push(arena, &settings,
              (struct git_setting){formats[i].setting,
                                   text_format(arena, "%s/" STAND_IN_PREFIX "%s", stand_ins, formats[i].name)});
  }
  strings_add(arena, &sandbox->setup.options, "--set", text_format(arena, SIGNER_VARIABLE "=%s", socket), "--extend",
              "GIT_CONFIG_PARAMETERS", "", text_format(arena, " %s", git_parameters_text(arena, &settings)));
}

/* The shims' rules are fixed at launch, and this is how they learn of a later grant. The filter decides by itself. */
static bool mark_grant(const struct signing *self, const struct plan *plan) {
  if (!plan->shims.may_spare_git || !plan_grants_ssh(plan)) {
    return unlink(self->mark) == 0 || errno == ENOENT;
  }
  cleanup_fd int fd = open(self->mark, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  return fd >= 0;
}

/* Without it a command has less, not more, so the launch goes on. */
static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct signing *self = state;
  const struct plan *plan = sandbox->plan;
  (void)why;
  if (!(plan_signs(plan) || plan_filters_agent(plan)) || !sandbox->setup.choice->builtin ||
      !sandbox_runs_commands(sandbox)) {
    return true;
  }
  *self = (struct signing){sandbox, .listener = -1, .notes = {-1, -1}};
  const char *directory = walk_path(plan->host, signing_directory(plan)).node->path;
  const char *path = name_socket(plan, directory);
  const char *stand_ins = plan_signs(plan) ? make_stand_ins(plan, directory) : "";
  self->mark = text_format(plan->arena, "%s" SSH_GRANTED_MARK, path);
  if (!stand_ins || !directory_create(directory, 0700) || !listen_at(self, path) || !mark_grant(self, plan)) {
    sandbox_alarm(sandbox, text_format(plan->arena, "Signing and ssh logins will fail: cannot listen in %s: %s.",
                                       directory, strerror(errno)));
    return true;
  }
  if (plan_signs(plan)) {
    teach_git(sandbox, stand_ins, self->socket);
  }
  self->filters_agent = plan_filters_agent(plan) && strlen(self->socket) < sizeof((struct sockaddr_un){0}).sun_path;
  if (self->filters_agent) {
    strings_add(plan->arena, &sandbox->setup.options, "--set",
                text_format(plan->arena, "SSH_AUTH_SOCK=%s", self->socket));
  } else if (plan_filters_agent(plan) && plan_grants_ssh(plan)) {
    sandbox_alarm(sandbox, text_format(plan->arena,
                                       "ssh logins will fail: the path %s is too long for ssh. Set XDG_STATE_HOME to a "
                                       "shorter one.",
                                       self->socket));
  }
  return true;
}

/* Each connection is judged by the Plan of its time, so only the variable can be missing. */
static bool update(void *state, const struct plan *plan, struct failure *why) {
  const struct signing *self = state;
  if (self->filters_agent) {
    return mark_grant(self, plan) || fail_errno(why, "cannot write %s", self->mark);
  }
  return !plan_grants_ssh(plan) || !plan_filters_agent(plan) || fail(why, "it started without a way to your ssh agent");
}

static void stop(void *state) {
  struct signing *self = state;
  if (!self->sandbox) {
    return;
  }
  (void)(self->socket && unlink(self->socket)); /* or by a later sweep */
  (void)unlink(self->mark);                     /* likewise */
  long long deadline = clock_milliseconds() + ENDING_MS;
  for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
    long long left = deadline - clock_milliseconds();
    (void)process_end(&self->monitors[i], left > 0 ? (int)left : 0);
  }
  descriptor_close(&self->listener);
  descriptor_close(&self->notes[0]);
  descriptor_close(&self->notes[1]);
}

const struct service signing_service = {sizeof(struct signing), start, .update = update, .collect = collect,
                                        .stop = stop};
