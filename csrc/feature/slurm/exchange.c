#include "feature/slurm/exchange.h"

#include "os/descriptor.h"
#include "policy/commands.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

const int exchange_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0};

static const struct answer {
  const char *program;
  bool (*give)(struct exchange *self);
  const char *hint; /* for one that is refused */
} answers[] = {
    {"sbatch", answer_sbatch},
    {"srun", answer_srun},
    {"squeue", answer_listing},
    {"sprio", answer_listing},
    {"scancel", answer_scancel},
    {"scontrol", answer_scontrol},
    {"sstat", answer_sstat},
    {"sacct", answer_sacct},
    {"sacctmgr", answer_sacctmgr},
    {"sshare", answer_sshare},
    {"sinfo", answer_plainly},
    {"sdiag", answer_plainly},
    {"salloc", NULL, "use sbatch, or srun with a command"},
    {"sattach", NULL, "read the job's output file"},
    {"sbcast", NULL, "jobs see the project's files on every node"},
    {"scrontab", NULL, "use sbatch --begin"},
    {"strigger", NULL, "use sbatch --dependency"},
    {"sreport", NULL, "sacct reports on your own jobs"},
};

int exchange_open(struct exchange *self, const char *path, const char *mode) {
  struct strings words = {0};
  strings_add(self->arena, &words, mode, path);
  struct buffer packed = {.arena = self->arena};
  frame_append(&packed, (struct frame){SLURM_OPEN}, &words);
  struct frame reply = {0};
  int fd = -1;
  bool answered = descriptor_write(self->connection, packed.bytes, packed.length) &&
                  frame_receive(self->connection, &reply, &fd, 1);
  if (fd < 0) {
    errno = answered ? reply.number : errno;
    fail_errno(&self->why, "Unable to open file %s", path);
  }
  return fd;
}

bool exchange_read(struct exchange *self, int fd, size_t limit, struct buffer *contents) {
  while (contents->length <= limit) {
    struct pollfd events[] = {{.fd = fd, .events = POLLIN}, {.fd = self->connection, .events = POLLIN}};
    char chunk[16384];
    if (poll(events, COUNT_OF(events), -1) < 0 || events[1].revents) {
      return fail(&self->why, "the command went away");
    }
    ssize_t count = descriptor_read(fd, chunk, sizeof chunk);
    if (count <= 0) {
      return count == 0 || fail_errno(&self->why, "cannot read the script");
    }
    buffer_append(contents, chunk, (size_t)count);
  }
  return fail(&self->why, "the script is over %zu bytes; keep its data in a file", limit);
}

static bool receive(struct exchange *self) {
  struct frame frame;
  bool complete = frame_receive(self->connection, &frame, self->streams, STREAM_COUNT);
  if (!complete || frame.kind != SLURM_REQUEST || self->streams[STREAM_COUNT - 1] < 0) {
    return fail(&self->why, "the request is malformed");
  }
  if (frame.size > LARGEST_REQUEST) {
    return fail(&self->why, "the arguments and the environment are over %d bytes together", LARGEST_REQUEST);
  }
  const char *bytes = frame_receive_rest(self->arena, self->connection, &frame);
  if (!bytes) {
    return fail(&self->why, "the request was cut short");
  }
  return slurm_request_read(self->arena, bytes, frame.size, &self->request, &self->why) &&
         (text_equal(self->request.token, self->broker->token) || forbid(self, "this broker serves another sandbox"));
}

/* Nothing that a request says is trusted until it has arrived whole, so it gets only so long to do that. */
static bool receive_in_time(struct exchange *self) {
  (void)alarm(PATIENCE_SECONDS);
  bool received = receive(self);
  (void)alarm(0);
  return received;
}

static bool asks_for_help(const struct slurm_call *arguments) {
  return flags_have(arguments, "help") || flags_have(arguments, "usage") || flags_have(arguments, "version") ||
         flags_have(arguments, "helpformat");
}

/* Without the other arguments, so that it is harmless whether or not the program stops at the flag. */
static bool give_help(struct exchange *self) {
  const char *const *name = WORDS("help", "usage", "version", "helpformat");
  while (!flags_have(&self->arguments, *name)) {
    name++;
  }
  self->arguments = (struct slurm_call){0};
  return program_run(self, WORDS(text_format(self->arena, "--%s", *name)), NULL);
}

/* A stand-in takes the place of the shim that would have said this. */
static bool is_permitted(struct exchange *self) {
  struct deny_list list = deny_list_of(self->arena, self->plan->policy);
  struct strings argv = {0};
  strings_add(self->arena, &argv, self->request.program);
  strings_extend(self->arena, &argv, self->request.words.items);
  struct denial denial = deny_judge(self->arena, &list, argv.items);
  return !denial.category || forbid(self, "%s", denial_line(self->arena, denial));
}

static bool answer(struct exchange *self) {
  const char *program = self->request.program;
  const struct answer *row = answers;
  while (row < answers + COUNT_OF(answers) && !text_equal(row->program, program)) {
    row++;
  }
  if (row == answers + COUNT_OF(answers) || !row->give) {
    return forbid(self, "%.80s is not available in the sandbox; %s", program,
                  row < answers + COUNT_OF(answers) ? row->hint : "use sbatch or srun");
  }
  struct strings words = flags_from_variables(self->arena, program, &self->request.environment);
  strings_extend(self->arena, &words, self->request.words.items);
  if (!is_permitted(self) || !flags_read(self->arena, syntax_of(program), &words, &self->arguments, &self->why)) {
    return false;
  }
  return asks_for_help(&self->arguments) ? give_help(self) : row->give(self);
}

static int expiring = -1;

static void on_alarm(int signal) {
  (void)signal;
  (void)shutdown(expiring, SHUT_RD); /* which ends the read that is waiting */
}

void exchange_serve(const struct slurm_broker *broker, int connection) {
  struct arena *arena = broker->arena;
  struct exchange self = {arena, broker, broker->plan, connection, {-1, -1, -1}, {.program = "slurm"}};
  expiring = connection;
  bool answered = signal(SIGALRM, on_alarm) != SIG_ERR && receive_in_time(&self);
  struct audit audit =
      log_describe(broker, text_format(arena, "%s%s%s", self.request.program, self.request.words.count > 0 ? " " : "",
                                       strings_join(arena, &self.request.words, " ")));
  answered = answered && answer(&self);
  self.status = answered ? self.status : EXIT_FAILURE;
  log_exchange(&self, &audit, answered);
  if (!answered) {
    const char *line = text_format(arena, "%.80s: error: %s", self.request.program, self.why.message);
    line = text_format(arena, "%s\n", text_inert(arena, line, strlen(line)));
    (void)descriptor_write(self.streams[STDERR_FILENO], line, strlen(line)); /* the status says it too */
  }
  (void)frame_send(connection, (struct frame){SLURM_EXIT, .number = self.status}, NULL, 0); /* unless it has gone */
}
