/* `run` and `shell`: the supervisor's front door, for people and for an argv that the editor has prepared. */
#include "cli/cli.h"

#include "base/version.h"
#include "host/names.h"
#include "os/descriptor.h"
#include "os/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* With no command, a shell. */
static int run_from_flags(struct invocation *invocation, struct strings command) {
  struct request request;
  struct failure why;
  if (invocation->name.count > 0 && !take_up_name(invocation, &why)) {
    return complain(invocation->arena, EXIT_USAGE, why.message);
  }
  if (!invocation_request(invocation, &request, &why)) {
    return complain(invocation->arena, EXIT_USAGE, why.message);
  }
  if (command.count == 0) {
    list_push(invocation->arena, &command, plan_shell(request.plan));
  }
  return run_request(invocation, &request, command);
}

static bool read_job(const struct invocation *invocation, const char *text, struct job *job, struct failure *why) {
  const struct value *encoded = NULL;
  job->sandbox.evaluator = forking_evaluator(invocation->arena);
  return job_read(invocation->arena, text, &encoded, why) &&
         job_decode(invocation->arena, encoded, invocation->program, &job->sandbox.evaluator, job, why);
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
  struct job job = {{.channel = -1, .owner = -1}};
  struct failure why;
  descriptors_close_from(STDERR_FILENO + 1);
  if (!end_with_parent(&why) || !read_job(invocation, option_value(&invocation->job), &job, &why)) {
    return complain(invocation->arena, EXIT_CANNOT_START, why.message);
  }
  struct host *host = job.sandbox.request->host;
  if (job.sandbox.standing == STANDING_OWNER && !(host->name && name_holder(name_link(host, host->name)).pid)) {
    job.sandbox.standing = STANDING_APART; /* a holder of our making would not end with the editor */
  }
  job.exec.command = invocation->operands;
  job.exec.directory = job.exec.directory ? job.exec.directory : invocation_path(invocation, "");
  struct outcome outcome = job_run(&job);
  return report_to_terminal(invocation->arena, &outcome);
}

static int run_as_job(const void *context) {
  struct invocation invocation = *(const struct invocation *)context;
  return run_from_flags(&invocation, invocation.operands);
}

int command_run(struct invocation *invocation) {
  bool prepared = invocation->job.count > 0;
  if (prepared && (invocation_sets_policy(invocation) || invocation->name.count + invocation->detach.count > 0)) {
    return complain(invocation->arena, EXIT_USAGE,
                    "a job from the editor brings its own policy; remove the other options");
  }
  if (invocation->operands.count == 0) {
    return complain(invocation->arena, EXIT_USAGE, "run needs a command: flemma-sandbox run [OPTIONS] -- COMMAND...");
  }
  if (invocation->detach.count > 0) {
    return detach(invocation, run_as_job);
  }
  return prepared ? run_prepared(invocation) : run_from_flags(invocation, invocation->operands);
}

int command_shell(struct invocation *invocation) {
  return run_from_flags(invocation, (struct strings){0});
}
