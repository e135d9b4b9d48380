#include "feature/slurm/broker.h"
#include "os/process.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/slurm/exchange.h"
#include "feature/slurm/inside/programs.h"
#include "feature/slurm/rules.h"
#include "feature/slurm/text/names.h"
#include "os/descriptor.h"
#include "os/socket.h"
#include "sandbox/service.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LISTENER_FD = 3, SUPERVISOR_FD, CONNECTION_FD = 3 /* in the process of a request */ };
enum { MOST_REQUESTS = 256, REAP_MS = 1000, STOP_MS = 30000 };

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

/* Removes files that have not changed for so long. `prefix` keeps to those named PREFIX.PID whose process is gone. */
static void sweep(struct arena *arena, const char *directory, double days, const char *prefix) {
  struct strings paths = directory_paths(arena, directory, prefix ? prefix : "", "");
  list_each(path, &paths) {
    bool unused = !prefix || process_is_gone(text_after(path_name(*path), prefix));
    struct stat info;
    if (unused && days > 0 && lstat(*path, &info) == 0 && difftime(time(NULL), info.st_mtime) > days * DAY_SECONDS) {
      (void)unlink(*path); /* what stays is found by the next sweep */
    }
  }
}

/* Moves those that are still running to the front, and counts them. */
static size_t reap(struct process *requests, size_t count, int timeout_ms) {
  long long deadline = clock_milliseconds() + timeout_ms;
  for (size_t i = count; i-- > 0;) {
    long long left = deadline - clock_milliseconds();
    (void)process_wait(&requests[i], left > 0 ? (int)left : 0);
    requests[i] = requests[i].pid > 0 ? requests[i] : requests[--count];
  }
  return count;
}

static int answer_request(const void *self) {
  exchange_serve(self, CONNECTION_FD);
  return EXIT_SUCCESS;
}

/* Returns how many requests are still being answered when the supervisor has done with us. */
static size_t accept_requests(const struct slurm_broker *self, struct process *requests) {
  for (size_t running = 0;; running = reap(requests, running, 0)) {
    struct pollfd events[] = {{.fd = SUPERVISOR_FD, .events = POLLIN}, {.fd = LISTENER_FD, .events = POLLIN}};
    if (poll(events, running < MOST_REQUESTS ? 2 : 1, running > 0 ? REAP_MS : -1) > 0 && events[0].revents) {
      return running;
    }
    cleanup_fd int connection = events[1].revents ? accept(LISTENER_FD, NULL, NULL) : -1;
    struct child child = {.function = answer_request,
                          .context = self,
                          DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, connection),
                          CHILD_CLOSES_REST};
    running += connection >= 0 && process_start(&requests[running], child);
  }
}

static int serve(const void *context) {
  const struct slurm_broker *self = context;
  struct process requests[MOST_REQUESTS];
  struct audit audit = log_describe(self, "(broker)");
  audit_prune(&audit);
  log_write(self, &audit, LEVEL_INFO, "start");
  sweep(self->arena, slurm_stand_ins_directory(self->plan), 1, text_format(self->arena, "%.40s.", self->machine));
  sweep(self->arena, slurm_messages_directory(self->plan), audit.retain_days, NULL);
  size_t running = accept_requests(self, requests);
  (void)unlink(self->socket);
  /* Their stand-ins are gone, so the programs have been asked to end; srun needs a moment to give its nodes back. */
  running = reap(requests, running, ENDING_MS);
  value_set_number(self->arena, audit.record, "exit", 0);
  log_write(self, &audit, LEVEL_INFO, "exit");
  if (running > 0) {
    (void)kill(0, SIGKILL); /* the whole group, for the programs that they started */
  }
  return EXIT_SUCCESS;
}

static bool spawn(struct slurm_broker *self, struct failure *why) {
  cleanup_fd int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (listener < 0 || !socket_reach(self->arena, listener, self->socket, true) || listen(listener, SOMAXCONN) != 0) {
    return fail_errno(why, "cannot listen for Slurm requests on %s", self->socket);
  }
  /* It keeps none of the supervisor's streams, whose end somebody may be waiting for, and a directory no command has.
   * Within a job, Slurm sends its signals to every process. */
  struct child broker = {.function = serve,
                         .context = self,
                         DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL, listener, PIPE_TO_CHILD),
                         CHILD_DETACHED,
                         .directory = "/"};
  return process_start(&self->process, broker) || fail_errno(why, "cannot start the Slurm broker");
}

/* No thread may be running. */
static bool start_broker(struct slurm_broker *broker, const struct sandbox *sandbox, struct failure *why) {
  const struct plan *plan = sandbox->plan;
  *broker = (struct slurm_broker){.arena = plan->arena, .sandbox = sandbox->spec, .plan = plan};
  char machine[256] = "";
  (void)gethostname(machine, sizeof machine - 1);
  broker->token = random_digits(plan->arena);
  if (!broker->token) {
    return fail_errno(why, "cannot draw a token for the Slurm broker");
  }
  broker->machine = text_copy(plan->arena, path_name(machine));
  broker->session = session_of(broker, machine);
  broker->socket = text_format(plan->arena, "%s/%.40s.%d.%s", slurm_stand_ins_directory(plan), broker->machine,
                               (int)getpid(), digest(plan->arena, broker->token, 8));
  broker->stand_ins = make_stand_ins(broker, why);
  return broker->stand_ins && spawn(broker, why);
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct slurm_broker *broker = state;
  const struct plan *plan = sandbox->plan;
  const struct exec_spec *only = sandbox->only;
  if (only && only->signals != SIGNALS_RELAYED) {
    strings_add(plan->arena, &sandbox->setup.prefix, walk_path(plan->host, plan->host->enter).node->path, "--shield");
  }
  if (!plan_brokers_slurm(plan) || !sandbox->setup.choice->name || (only && only->command.count == 0)) {
    return true;
  }
  if (!start_broker(broker, sandbox, why)) {
    return false;
  }
  strings_add(plan->arena, &sandbox->variables,
              text_format(plan->arena, "%s=%s:%s", BROKER_VARIABLE, broker->token, broker->socket));
  strings_add(plan->arena, &sandbox->setup.options, "--first-on-path", broker->stand_ins);
  return true;
}

static void stop(void *state) {
  struct slurm_broker *broker = state;
  (void)process_end(&broker->process, STOP_MS);
}

const struct service slurm_service = {sizeof(struct slurm_broker), start, .stop = stop};
