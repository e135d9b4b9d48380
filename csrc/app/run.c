/* Running a job for a person, and taking one from the editor. */
#include "app/invocation.h"

#include "base/version.h"
#include "config/json_read.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "plan/environment.h"
#include "sandbox/inheritance.h"
#include "sandbox/lasting/client.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LARGEST_JOB = 64 << 20, MOST_NAMESAKES = 1000 };

bool plan_provide(const struct plan *plan, struct failure *why) {
  bool provided = true;
  feature_commands_each(feature) {
    provided = provided && (!(*feature)->provide || (*feature)->provide(plan, why));
  }
  return provided;
}

int report_to_terminal(struct arena *arena, const struct outcome *outcome) {
  if (outcome->error) {
    complain(arena, 0, text_format(arena, "the sandbox could not start: %s", outcome->error));
  }
  if (outcome->job && outcome->started) { /* in its output file */
    complain(arena, 0, text_format(arena, "job %d has ended with status %d", outcome->job, outcome->code));
  }
  if (outcome->changes && isatty(STDERR_FILENO)) {
    complain(arena, 0, outcome->changes);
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
  struct sandbox_spec *spec = &job->sandbox;
  const char *wanted = policy_string(spec->request->policy, KEY_BACKEND);
  return registry_select(registry, NULL, spec->request, wanted, &spec->selection, why) == SELECTED &&
         job_complete(spec, why);
}

static void warn(struct arena *arena, const struct job *job) {
  list_each(notice, &job->sandbox.request->plan->notices) {
    if (notice->warning) {
      complain(arena, 0, text_format(arena, "warning: %s", notice->text));
    }
  }
  if (job->sandbox.selection.losses.count > 0) {
    complain(arena, 0, text_format(arena, "warning: %s", selection_describe_losses(arena, &job->sandbox.selection)));
  }
}

static void announce(struct arena *arena, const struct job *job) {
  const struct plan *plan = job->sandbox.request->plan;
  struct environment environment;
  struct failure reported_by_the_launch;
  if (isatty(STDERR_FILENO) && !policy_flag(plan->policy, KEY_QUIET) &&
      environment_build(plan, &environment, &reported_by_the_launch)) {
    complain(arena, 0,
             text_format(arena, "backend %s, project %s, home %s, %zu variable%s removed%s%s",
                         job->sandbox.selection.choice.name, plan->workspace->path,
                         policy_string(plan->policy, KEY_HOME), environment.removed.count,
                         environment.removed.count == 1 ? "" : "s", plan->host->name ? ", name " : "",
                         plan->host->name ? plan->host->name : ""));
  }
}

int run_confined(struct arena *arena, struct job *job) {
  static struct registry registry = {.optimistic = true};
  struct failure why;
  registry_add_builtins(&registry);
  if (!choose(job, &registry, &why)) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  if (!plan_provide(job->sandbox.request->plan, &why)) {
    return complain(arena, EXIT_BUILD_FAILED, why.message);
  }
  announce(arena, job);
  warn(arena, job);
  struct outcome outcome = job_run(job);
  if (!outcome.error || outcome.started || outcome.unrecorded) {
    return report_to_terminal(arena, &outcome);
  }
  /* The command never started. Whether the backend or this Plan is at fault, a proof will tell. */
  struct choice first = job->sandbox.selection.choice;
  registry.optimistic = false;
  if (!choose(job, &registry, &why)) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  if (job->sandbox.selection.choice.builtin != first.builtin ||
      job->sandbox.selection.choice.reduced != first.reduced) {
    announce(arena, job);
    warn(arena, job);
    outcome = job_run(job);
  }
  return report_to_terminal(arena, &outcome);
}

bool own_a_name(struct invocation *invocation, struct request *request, const char *stem, struct failure *why) {
  int ends[2], first = -1;
  inheritance_take_descriptors(invocation->arena, invocation->inheritance);
  if (!name_check(stem, why) || (!descriptor_pipe(ends) && !fail_errno(why, "cannot make a pipe"))) {
    return false;
  }
  errno = EEXIST;
  for (int n = 1; first < 0 && errno == EEXIST && n <= MOST_NAMESAKES; n++) {
    const char *name = n > 1 ? text_format(invocation->arena, "%.58s-%d", stem, n) : stem;
    first = holder_start(request->host, name, ends[0], why);
    request->host->name = first >= 0 ? name : NULL;
  }
  descriptor_close(&first);
  invocation->standing = STANDING_OWNER;
  invocation->owner = ends[0]; /* the other end stays open until we exit */
  return request->host->name;
}

int run_request(const struct invocation *invocation, struct request *request, struct strings command) {
  bool background = invocation->detach.count > 0;
  if (!request->host->name) { /* for a name that has been done, before the holder was started */
    inheritance_take_descriptors(invocation->arena, invocation->inheritance);
  }
  struct job job = {{request, .channel = background ? EDITOR_FD : -1, invocation->ready, invocation->context,
                     .evaluator = forking_evaluator(invocation->arena), invocation->standing, invocation->owner},
                    {command, .directory = invocation_path(invocation, ""), .background = background,
                     .is_agent = invocation->runs_agent, .inheritance = invocation->inheritance}};
  if (!job.exec.directory ||
      !node_contains(request->plan->workspace, walk_path(request->host, job.exec.directory).node)) {
    job.exec.directory = request->plan->workspace->path;
  }
  if (policy_flag(request->policy, KEY_ENABLED)) {
    return run_confined(invocation->arena, &job);
  }
  if (invocation->staged.count > 0) {
    return complain(invocation->arena, EXIT_USAGE, "--staged needs the sandbox, which is switched off");
  }
  if (request->host->name) {
    return complain(invocation->arena, EXIT_USAGE, "--name needs the sandbox, which is switched off");
  }
  struct outcome outcome = job_run(&job);
  return report_to_terminal(invocation->arena, &outcome);
}

bool job_read(struct arena *arena, const char *text, const struct value **encoded, struct failure *why) {
  const char *path = *text == '/' ? text : NULL;
  if (path && !(text = file_text(arena, path, LARGEST_JOB, NULL))) {
    return fail_errno(why, "this command was prepared for a chat that has been closed: %s", path);
  }
  return json_read(arena, text, encoded, NULL, why);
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
