/* Running Slurm's real programs. They start in /, with an environment that owes nothing to the request, because Slurm
 * hands both on to the node, where they are in force before the job is confined. */
#include "feature/slurm/exchange.h"

#include "base/path.h"
#include "feature/slurm/rules.h"
#include "os/descriptor.h"
#include "os/environ.h"
#include "os/process.h"
#include "plan/programs.h"
#include "plan/upstream.h"
#include "policy/secrets.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUESTION_MS = 30000, LARGEST_LISTING = 256 << 20 };

static const char *const basic_variables[] = {"HOME",       "USER",   "LOGNAME",         "SHELL",      "LANG",
                                              "LC_*",       "TZ",     "TMPDIR",          "XDG_*_HOME", "PATH",
                                              "MODULEPATH", "LMOD_*", "LD_LIBRARY_PATH", NULL};
static const char *const search_paths[] = {"PATH", "LD_LIBRARY_PATH", "MODULEPATH", NULL};
/* These only shape what is printed, so a request may set them. */
static const char *const display_variables[] = {"SLURM_TIME_FORMAT", "SACCT_FORMAT", "SQUEUE_FORMAT2", NULL};

bool variable_is_basic(const char *name) {
  return text_fits_any(name, basic_variables, 0);
}

static bool is_writable(const struct plan *plan, const struct node *node) {
  bool in_project = node_contains(plan->workspace, node) && !node_contains(plan->workspace, plan->home);
  return in_project || plan_region(plan, node)->access == ACCESS_WRITE;
}

bool is_beyond_commands(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  bool safe = *path == '/' && !walk.error && !is_writable(plan, walk.node);
  list_each(detour, &walk.detours) {
    safe = safe && !is_writable(plan, *detour);
  }
  return safe;
}

static const char *without_writable_places(const struct exchange *self, const char *name, const char *value) {
  struct strings places = text_split(self->arena, value, ':'), kept = {0};
  list_each(place, &places) {
    if (is_beyond_commands(self->plan, *place)) {
      list_push(self->arena, &kept, *place);
    }
  }
  return kept.count > 0 ? text_format(self->arena, "%s=%s", name, strings_join(self->arena, &kept, ":")) : NULL;
}

bool variable_leads_out(const char *name) {
  return text_index(upstream_variables, name) >= 0 || text_index(certificate_variables, name) >= 0;
}

/* Within a job, Slurm's own variables tell srun which allocation it is in. */
static struct strings trusted_environment(const struct exchange *self) {
  const struct strings *loaded = &self->plan->host->module_environment;
  const char *config = slurm_config_path(self->plan->host);
  struct strings kept = {0};
  for (const char *const *variable = loaded->count > 0 ? loaded->items : (const char *const *)environ; *variable;
       variable++) {
    const char *name = text_slice(self->arena, *variable, strcspn(*variable, "="));
    if (text_index(search_paths, name) >= 0 && (*variable)[strlen(name)]) {
      strings_add(self->arena, &kept, without_writable_places(self, name, *variable + strlen(name) + 1));
    } else if (variable_leads_out(name)) { /* a password is not for Slurm to store */
      strings_add(self->arena, &kept, strchr(*variable, '@') ? NULL : *variable);
    } else if (variable_is_basic(name) || (text_after(name, "SLURM") && !text_equal(name, "SLURM_CONF") &&
                                           text_index(display_variables, name) < 0)) {
      list_push(self->arena, &kept, *variable);
    }
  }
  if (config && host_variable(self->plan->host, "SLURM_CONF")) {
    list_push(self->arena, &kept, text_format(self->arena, "SLURM_CONF=%s", config));
  }
  return kept;
}

/* The files beside slurm.conf name plugins that the programs load. */
static const char *find_program(struct exchange *self, const char *name) {
  const char *config = slurm_config_path(self->plan->host), *program = program_on_path(self->plan, name);
  if (config && !is_beyond_commands(self->plan, path_parent(self->arena, config))) {
    forbid(self, "%s lies where a command could change it; move Slurm's configuration out of the writable paths",
           config);
    return NULL;
  }
  if (!program) {
    forbid(self, "Slurm's %s was not found on PATH, outside the workspace and the writable paths", name);
  }
  return program;
}

bool program_ask(struct exchange *self, const char *name, const char *const *words, struct buffer *output) {
  struct strings argv = {0}, environment = trusted_environment(self);
  const char *program = find_program(self, name);
  if (!program) {
    return false;
  }
  strings_add(self->arena, &argv, program);
  strings_extend(self->arena, &argv, words);
  int status = process_capture(argv.items, environment.items, QUESTION_MS, output, &self->why);
  return status == 0 || fail(&self->why, "%s failed: %s", name,
                             status < 0 ? self->why.message : text_trimmed(self->arena, buffer_text(output)));
}

/* Returns false once the stand-in is gone. */
static bool pass_signal(const struct exchange *self, const struct process *process) {
  struct frame frame;
  bool present = frame_receive(self->connection, &frame, NULL, 0);
  for (const int *number = exchange_signals; *number; number++) {
    if (*number == (present ? frame.number : SIGTERM)) {
      process_signal(process, *number);
    }
  }
  return present;
}

static bool collect(int fd, struct buffer *output) {
  char chunk[16384];
  ssize_t count = descriptor_read(fd, chunk, sizeof chunk);
  buffer_append(output, chunk, count > 0 ? (size_t)count : 0);
  return count > 0 && output->length < LARGEST_LISTING;
}

/* There is no limit while the stand-in is there: srun lasts as long as its job. */
static void await(struct exchange *self, struct process *process, struct buffer *output) {
  int *listing = &process->ends[STDOUT_FILENO];
  struct pollfd events[] = {{0}, {self->connection, POLLIN}, {*listing, POLLIN}};
  while (process_poll(process, events, COUNT_OF(events), WAIT_FOREVER) &&
         (!events[1].revents || pass_signal(self, process))) {
    if (output && events[2].revents && !collect(*listing, output)) {
      descriptor_close(listing);
      events[2].fd = -1;
    }
  }
  (void)process_wait(process, ENDING_MS);
  process_signal(process, SIGKILL);
  while (output && *listing >= 0 && descriptor_is_ready(*listing, ENDING_MS) && collect(*listing, output)) {
  }
  self->status = process_end(process, 0);
}

bool program_collect(struct exchange *self, const char *const *ours, const char *const *operands,
                     struct buffer *output) {
  const char *program = find_program(self, self->request.program);
  if (!program) {
    return false;
  }
  struct strings environment = trusted_environment(self);
  strings_extend(self->arena, &environment, self->variables.items);
  for (const char *const *name = display_variables; *name && !syntax_of(self->request.program)->runs_command; name++) {
    const char *value = variables_get(&self->request.environment, *name);
    strings_add(self->arena, &environment, value ? text_format(self->arena, "%s=%s", *name, value) : NULL);
  }
  strings_add(self->arena, &self->passed, program);
  strings_extend(self->arena, &self->passed, ours);
  flags_spell(self->arena, &self->arguments, &self->passed);
  strings_extend(self->arena, &self->passed, operands);

  int printed = output ? PIPE_FROM_CHILD : self->streams[STDOUT_FILENO];
  struct child child = {self->passed.items, environment.items,
                        DESCRIPTORS(self->streams[STDIN_FILENO], printed, self->streams[STDERR_FILENO]),
                        CHILD_CLOSES_REST | CHILD_DEFAULT_SIGNALS};
  struct process process;
  if (!frame_send(self->connection, (struct frame){SLURM_RUNNING}, NULL, 0) || !process_start(&process, child)) {
    return forbid(self, "cannot run %s: %s", program, strerror(errno));
  }
  await(self, &process, output);
  return true;
}

bool program_run(struct exchange *self, const char *const *ours, const char *const *operands) {
  return program_collect(self, ours, operands, NULL);
}
