#include "feature/slurm/broker.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/slurm/exchange.h"
#include "feature/slurm/inside/programs.h"
#include "feature/slurm/rules.h"
#include "feature/slurm/text/names.h"
#include "os/descriptor.h"
#include "os/socket.h"
#include "plan/environment.h"
#include "sandbox/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_REQUESTS = 256, LISTENER_FD = 3, LIFELINE_FD = 4, REAP_MS = 1000, DAY_SECONDS = 24 * 60 * 60 };

static const char *random_digits(struct arena *arena) {
  unsigned long long bits[2];
  return getentropy(bits, sizeof bits) == 0 ? text_format(arena, "%016llx%016llx", bits[0], bits[1]) : NULL;
}

/* A chat buffer is one session over all of its commands. Its id holds a process id, which comes round again; the
 * time at which that process started does not. */
static const char *session_of(const struct slurm_broker *self, const char *machine) {
  struct arena *arena = self->arena;
  const char *conversation = self->plan->host->conversation;
  struct buffer status = {.arena = arena};
  if (self->sandbox->session) {
    return self->sandbox->session;
  }
  if (!conversation ||
      !file_read(text_format(arena, "/proc/%ld/stat", strtol(conversation, NULL, 10)), 4096, &status)) {
    return digest(arena, self->token, TAG_DIGITS);
  }
  enum { START_TIME = 20 }; /* counting from the end of the process's name */
  const char *rest = strrchr(buffer_text(&status), ')');
  struct strings fields = text_split(arena, rest ? rest : "", ' ');
  const char *started = fields.count > START_TIME ? fields.items[START_TIME] : self->token;
  return digest(arena, text_format(arena, "%s %s %s", machine, conversation, started), TAG_DIGITS);
}

/* One directory for each copy of enter, so that two installations can share a home. */
static const char *make_stand_ins(const struct slurm_broker *self, struct failure *why) {
  const char *enter = walk_path(self->plan->host, self->plan->host->enter).node->path;
  const char *directory = path_join(self->arena, slurm_stand_ins_directory(self->plan), digest(self->arena, enter, 8));
  bool made = directory_create(directory, 0700);
  for (const char *const *name = SLURM_PROGRAMS; made && *name; name++) {
    made = symlink(enter, path_join(self->arena, directory, *name)) == 0 || errno == EEXIST;
  }
  return made || fail_errno(why, "cannot make the stand-ins for Slurm in %s", directory) ? directory : NULL;
}

static bool add_variables(const struct slurm_broker *self, struct strings *variables, struct failure *why) {
  struct environment environment;
  struct strings inside = {0};
  if (!environment_build(self->plan, &environment, why)) {
    return false;
  }
  const struct strings *sources[] = {&environment.kept, &self->plan->variables, &environment.added, variables};
  for (size_t i = 0; i < COUNT_OF(sources); i++) {
    strings_extend(self->arena, &inside, sources[i]->items);
  }
  const char *path = variables_get(&inside, "PATH");
  strings_add(self->arena, variables, text_format(self->arena, "%s=%s:%s", BROKER_VARIABLE, self->token, self->socket),
              text_format(self->arena, "PATH=%s:%s", self->stand_ins, path ? path : "/usr/bin:/bin"));

  return true;
}

/* Removes files that have not changed for so long. `prefix` keeps to those named PREFIX.PID whose process is gone. */
static void sweep(struct arena *arena, const char *directory, double days, const char *prefix) {
  struct directory entries = {0};
  (void)directory_list(arena, directory, &entries); /* what stays is found by the next sweep */
  list_each(entry, &entries) {
    const char *path = path_join(arena, directory, entry->name), *pid = prefix ? text_after(entry->name, prefix) : NULL;
    bool unused = !prefix || (pid && kill((pid_t)strtol(pid, NULL, 10), 0) != 0 && errno == ESRCH);
    struct stat info;
    if (unused && days > 0 && lstat(path, &info) == 0 && difftime(time(NULL), info.st_mtime) > days * DAY_SECONDS) {
      (void)unlink(path);
    }
  }
}

static size_t reap(size_t running) {
  while (running > 0 && waitpid(-1, NULL, WNOHANG) > 0) {
    running--;
  }
  return running;
}

/* Returns how many requests are still being answered when the supervisor has done with us. */
static size_t accept_requests(const struct slurm_broker *self) {
  for (size_t running = 0;; running = reap(running)) {
    struct pollfd events[] = {{.fd = LIFELINE_FD, .events = POLLIN}, {.fd = LISTENER_FD, .events = POLLIN}};
    if (poll(events, running < MOST_REQUESTS ? 2 : 1, running > 0 ? REAP_MS : -1) > 0 && events[0].revents) {
      return running;
    }
    cleanup_fd int connection = events[1].revents ? accept(LISTENER_FD, NULL, NULL) : -1;
    pid_t pid = connection >= 0 ? fork() : -1;
    if (pid == 0) {
      close(LISTENER_FD);
      exchange_serve(self, connection);
      _exit(EXIT_SUCCESS);
    }
    running += pid > 0;
  }
}

/* It keeps none of the supervisor's streams, whose end somebody may be waiting for, and a directory no command has. */
static bool detach(int listener, int lifeline) {
  int kept[] = {fcntl(listener, F_DUPFD, LIFELINE_FD + 1), fcntl(lifeline, F_DUPFD, LIFELINE_FD + 1)};
  int nothing = open("/dev/null", O_RDWR);
  bool detached = setsid() > 0 && chdir("/") == 0;
  for (int fd = 0; fd <= LIFELINE_FD; fd++) {
    detached = detached && dup2(fd < LISTENER_FD ? nothing : kept[fd - LISTENER_FD], fd) == fd;
  }
  descriptors_close_from(LIFELINE_FD + 1);
  for (const int *number = exchange_signals; *number; number++) {
    (void)signal(*number, SIG_IGN); /* within a job, Slurm sends these to every process */
  }
  return detached;
}

static _Noreturn void serve(const struct slurm_broker *self, const char *machine) {
  struct audit audit = log_describe(self, "(broker)");
  audit_prune(&audit);
  log_write(self, &audit, LEVEL_INFO, "start");
  sweep(self->arena, slurm_stand_ins_directory(self->plan), 1, text_format(self->arena, "%.40s.", machine));
  sweep(self->arena, slurm_messages_directory(self->plan), audit.retain_days, NULL);
  size_t running = accept_requests(self);
  (void)unlink(self->socket);
  /* Their stand-ins are gone, so the programs have been asked to end; srun needs a moment to give its nodes back. */
  for (long long deadline = clock_milliseconds() + ENDING_MS; running > 0 && clock_milliseconds() < deadline;) {
    (void)poll(NULL, 0, 2);
    running = reap(running);
  }
  value_set_number(self->arena, audit.record, "exit", 0);
  log_write(self, &audit, LEVEL_INFO, "exit");
  if (running > 0) {
    (void)kill(0, SIGKILL);
  }
  _exit(EXIT_SUCCESS);
}

static bool spawn(struct slurm_broker *self, const char *machine, struct failure *why) {
  cleanup_fd int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  int ends[2];
  if (listener < 0 || !socket_reach(self->arena, listener, self->socket, true) || listen(listener, SOMAXCONN) != 0 ||
      !descriptor_pipe(ends)) {
    return fail_errno(why, "cannot listen for Slurm requests on %s", self->socket);
  }
  self->pid = fork();
  if (self->pid == 0 && detach(listener, ends[0])) {
    serve(self, machine);
  }
  if (self->pid == 0) {
    _exit(EXIT_FAILURE);
  }
  close(ends[0]);
  self->lifeline = ends[1];
  return self->pid > 0 || fail_errno(why, "cannot start the Slurm broker");
}

/* No thread may be running. */
static bool start_broker(struct slurm_broker *broker, const struct call *call, struct failure *why) {
  const struct plan *plan = call->setup.plan;
  *broker = (struct slurm_broker){.arena = plan->arena, .sandbox = &call->sandbox->spec, .plan = plan, .lifeline = -1};
  char machine[256] = "";
  (void)gethostname(machine, sizeof machine - 1);
  broker->token = random_digits(plan->arena);
  if (!broker->token) {
    return fail_errno(why, "cannot draw a token for the Slurm broker");
  }
  broker->session = session_of(broker, machine);
  broker->socket = text_format(plan->arena, "%s/%.40s.%d.%s", slurm_stand_ins_directory(plan), path_name(machine),
                               (int)getpid(), digest(plan->arena, broker->token, 8));
  broker->stand_ins = make_stand_ins(broker, why);
  return broker->stand_ins && spawn(broker, path_name(machine), why);
}

/* The broker starts with the first command, since a file tool has no use for it. */
static bool before_call(void *state, struct call *call, struct failure *why) {
  struct slurm_broker *broker = state;
  const struct plan *plan = call->setup.plan;
  if (call->exec->signals != SIGNALS_RELAYED) {
    strings_add(plan->arena, &call->setup.prefix, walk_path(plan->host, plan->host->enter).node->path, "--shield");
  }
  if (!plan_brokers_slurm(plan) || !call->setup.choice->name || call->exec->command.count == 0) {
    return true;
  }
  return (broker->pid > 0 || start_broker(broker, call, why)) && add_variables(broker, &call->variables, why);
}

static void stop(void *state) {
  struct slurm_broker *broker = state;
  if (broker->plan) {
    descriptor_close(&broker->lifeline);
  }
  while (broker->pid > 0 && waitpid(broker->pid, NULL, 0) < 0 && errno == EINTR) {
  }
}

const struct service slurm_service = {sizeof(struct slurm_broker), .before_call = before_call, .stop = stop};
