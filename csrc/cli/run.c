/* `run` and `shell`: the supervisor's front door, for people and for the editor. */
#include "cli/cli.h"

#include "base/json.h"
#include "base/version.h"
#include "config/json_read.h"
#include "feature/image/image.h"
#include "feature/image/rules.h"
#include "feature/slurm/wrapped.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "plan/environment.h"
#include "sandbox/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { LARGEST_JOB = 64 << 20 };

static int report_to_terminal(struct arena *arena, const struct outcome *outcome) {
  if (outcome->error) {
    complain(arena, 0, text_format(arena, "the sandbox could not start: %s", outcome->error));
  }
  list_each(note, &outcome->notes) {
    complain(arena, 0, *note);
  }
  list_each(alarm, &outcome->alarms) {
    complain(arena, 0, text_format(arena, "warning: %s", *alarm));
  }
  return outcome->code;
}

static bool choose(struct job *job, struct registry *registry, struct failure *why) {
  struct plan *plan = job->request->plan;
  return registry_select(registry, NULL, plan, policy_string(plan->policy, KEY_BACKEND), &job->selection, why) ==
             SELECTED &&
         (!job->ready || job->ready(job, why));
}

static void warn(struct arena *arena, const struct job *job) {
  list_each(notice, &job->request->plan->notices) {
    if (notice->warning) {
      complain(arena, 0, text_format(arena, "warning: %s", notice->text));
    }
  }
  if (job->selection.losses.count > 0) {
    complain(arena, 0, text_format(arena, "warning: %s", selection_describe_losses(arena, &job->selection)));
  }
}

static void announce(struct arena *arena, const struct job *job) {
  const struct plan *plan = job->request->plan;
  struct environment environment;
  struct failure reported_by_the_launch;
  if (isatty(STDERR_FILENO) && !policy_flag(plan->policy, KEY_QUIET) &&
      environment_build(plan, &environment, &reported_by_the_launch)) {
    complain(arena, 0,
             text_format(arena, "backend %s, project %s, home %s, %zu variable%s removed", job->selection.choice.name,
                         plan->workspace->path, policy_string(plan->policy, KEY_HOME), environment.removed.count,
                         environment.removed.count == 1 ? "" : "s"));
  }
}

static int run_confined(struct arena *arena, struct job *job) {
  static struct registry registry = {.optimistic = true};
  struct failure why;
  registry_add_builtins(&registry);
  if (!choose(job, &registry, &why)) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  if (job->request->plan->image && !image_ensure(job->request->plan, &why)) {
    return complain(arena, EXIT_BUILD_FAILED, why.message);
  }
  announce(arena, job);
  warn(arena, job);
  struct outcome outcome = launch(job);
  if (!outcome.error || outcome.started) {
    return report_to_terminal(arena, &outcome);
  }
  /* The command never started. Whether the backend or this Plan is at fault, a proof will tell. */
  struct choice first = job->selection.choice;
  registry.optimistic = false;
  if (!choose(job, &registry, &why)) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  if (job->selection.choice.builtin != first.builtin || job->selection.choice.reduced != first.reduced) {
    announce(arena, job);
    warn(arena, job);
    outcome = launch(job);
  }
  return report_to_terminal(arena, &outcome);
}

int run_request(const struct invocation *invocation, struct request *request, struct strings command,
                bool (*ready)(const struct job *job, struct failure *why)) {
  descriptors_close_from(STDERR_FILENO + 1);
  struct job job = {
      .request = request, .command = command, .directory = invocation_path(invocation, ""), .channel = -1};
  job.context = invocation->admission;
  job.ready = job.context ? ready : NULL;
  if (!job.directory || !node_contains(request->plan->workspace, walk_path(request->host, job.directory).node)) {
    job.directory = request->plan->workspace->path;
  }
  if (policy_flag(request->policy, KEY_ENABLED)) {
    return run_confined(invocation->arena, &job);
  }
  if (invocation->staged.count > 0) {
    return complain(invocation->arena, EXIT_USAGE, "--staged needs the sandbox, which is switched off");
  }
  struct outcome outcome = launch(&job);
  return report_to_terminal(invocation->arena, &outcome);
}

/* With no command, a shell. */
static int run_from_flags(struct invocation *invocation, struct strings command) {
  struct request request;
  struct failure why;
  if (!invocation_request(invocation, &request, &why)) {
    return complain(invocation->arena, EXIT_USAGE, why.message);
  }
  if (command.count == 0) {
    list_push(invocation->arena, &command, plan_shell(request.plan));
  }
  return run_request(invocation, &request, command, ready_for_agent);
}

bool job_read(struct arena *arena, const char *text, const struct value **encoded, struct failure *why) {
  struct buffer saved = {.arena = arena};
  if (*text == '/') {
    if (!file_read(text, LARGEST_JOB, &saved)) {
      return fail_errno(why, "this command was prepared for a chat that has been closed: %s", text);
    }
    text = buffer_text(&saved);
  }
  return json_read(arena, text, encoded, NULL, why);
}

static bool read_job(const struct invocation *invocation, const char *text, struct job *job, struct failure *why) {
  struct evaluator evaluator = forking_evaluator(invocation->arena);
  const struct value *encoded = NULL;
  return job_read(invocation->arena, text, &encoded, why) &&
         job_decode(invocation->arena, encoded, invocation->program, &evaluator, job, why);
}

const char *editor_line(struct arena *arena) {
  struct buffer line = {.arena = arena};
  char chunk[16384];
  while (line.length == 0 || line.bytes[line.length - 1] != '\n') {
    ssize_t count = descriptor_read(EDITOR_FD, chunk, sizeof chunk);
    if (count <= 0 || fcntl(EDITOR_FD, F_SETFD, FD_CLOEXEC) != 0) {
      return NULL;
    }
    buffer_append(&line, chunk, (size_t)count);
  }
  return line.bytes;
}

/* The job arrives as one line, and the outcome goes back the same way. */
static int run_for_editor(const struct invocation *invocation) {
  descriptors_close_from(EDITOR_FD + 1);
  const char *line = editor_line(invocation->arena);
  if (!line) {
    return complain(invocation->arena, EXIT_CANNOT_START, "the editor sent no job");
  }
  struct job job = {.channel = EDITOR_FD};
  struct failure why;
  struct outcome outcome = read_job(invocation, line, &job, &why)
                               ? launch(&job)
                               : (struct outcome){.error = why.message, .code = EXIT_CANNOT_START};
  const char *answer = json_write_exact(invocation->arena, outcome_encode(invocation->arena, &outcome));
  (void)descriptor_write(EDITOR_FD, answer, strlen(answer)); /* if the editor is gone, the log has it */
  return outcome.code;
}

/* With no channel whose closing would cancel the job, the kernel has to say when the caller is gone. */
static bool end_with_parent(struct failure *why) {
#ifdef __linux__
  pid_t parent = getppid();
  return (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 || fail_errno(why, "cannot arrange to end with the caller")) &&
         (getppid() == parent || fail(why, "the caller has ended"));
#else
  (void)why;
  return true;
#endif
}

/* The job is part of the argv, for a caller that can pass nothing else. */
static int run_prepared(const struct invocation *invocation) {
  struct job job = {.channel = -1};
  struct failure why;
  descriptors_close_from(STDERR_FILENO + 1);
  if (!end_with_parent(&why) || !read_job(invocation, option_value(&invocation->job), &job, &why)) {
    return complain(invocation->arena, EXIT_CANNOT_START, why.message);
  }
  job.command = invocation->operands;

  job.directory = job.directory ? job.directory : invocation_path(invocation, "");
  struct outcome outcome = launch(&job);
  return report_to_terminal(invocation->arena, &outcome);
}

int command_run(struct invocation *invocation) {
  bool prepared = invocation->from_editor.count + invocation->job.count > 0;
  if (prepared && invocation->profile.count + invocation->config.count + invocation->backend.count +
                          invocation->project_dir.count + invocation->agent.count + invocation->set.count +
                          invocation->staged.count >
                      0) {
    return complain(invocation->arena, EXIT_USAGE,
                    "a job from the editor brings its own policy; remove the other options");
  }
  if (invocation->from_editor.count > 0) {
    return run_for_editor(invocation);
  }
  if (invocation->operands.count == 0) {
    return complain(invocation->arena, EXIT_USAGE, "run needs a command: flemma-sandbox run [OPTIONS] -- COMMAND...");
  }
  return prepared ? run_prepared(invocation) : run_from_flags(invocation, invocation->operands);
}

/* What Slurm starts on a node. There is no unconfined way on from here. */
int command_slurm_job(struct invocation *invocation) {
  struct evaluator evaluator = forking_evaluator(invocation->arena);
  struct job job = {.channel = -1};
  struct failure why;
  descriptors_close_from(STDERR_FILENO + 1);
  return wrapped_read(invocation->arena, option_value(&invocation->operands), invocation->program, &evaluator, &job,
                      &why)
             ? run_confined(invocation->arena, &job)
             : complain(invocation->arena, EXIT_CANNOT_START, why.message);
}

int command_shell(struct invocation *invocation) {
  return run_from_flags(invocation, (struct strings){0});
}
