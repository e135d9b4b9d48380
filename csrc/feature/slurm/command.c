/* What Slurm starts on a node, and `log --slurm`. */
#include "app/invocation.h"

#include "base/version.h"
#include "feature/slurm/broker.h"
#include "feature/slurm/wrapped.h"
#include "os/descriptor.h"

#include <unistd.h>

static struct strings shows_requests;

/* There is no unconfined way on from here. */
static int command_slurm_job(struct invocation *invocation) {
  struct evaluator evaluator = forking_evaluator(invocation->arena);
  struct job job = {.sandbox.channel = -1};
  struct failure why;
  descriptors_close_from(STDERR_FILENO + 1);
  return wrapped_read(invocation->arena, option_value(&invocation->operands), invocation->program, &evaluator, &job,
                      &why)
             ? run_confined(invocation->arena, &job)
             : complain(invocation->arena, EXIT_CANNOT_START, why.message);
}

static const char *log_folder(void) {
  return shows_requests.count > 0 ? AUDIT_SLURM : NULL;
}

static const struct command commands[] = {{"slurm-job", "", NULL, 0, 0, 1, command_slurm_job}, {0}};

static const struct option options[] = {
    {"--slurm", NULL, "Show the requests to Slurm instead of the runs", .command = "log", .values = &shows_requests},
    {0}};

const struct feature_commands slurm_commands = {commands, options, .log_folder = log_folder};
