#include "sandbox/launch.h"

#include "base/version.h"
#include "feature/aside/finish.h"
#include "feature/aside/service.h"
#include "feature/slurm/broker.h"
#include "feature/stage/service.h"
#include "host/conversation.h"
#include "os/descriptor.h"
#include "sandbox/audit.h"
#include "sandbox/hidden_check.h"
#include "sandbox/notes/refusals.h"
#include "sandbox/replan.h"
#include "sandbox/supervisor.h"

#include <unistd.h>

enum { RETRIES_IN_DOUBT = 3, RETRY_FOR_MS = 10000 };

static void add_notes(const struct job *job, const struct scanner *scanner, struct outcome *outcome) {
  struct arena *arena = job->request->host->arena;
  if (job->selection.choice.name && job->command.count > 0) {
    refusals_explain(job, scanner, outcome);
  }
  if (outcome->leftovers > 0) {
    list_push(
        arena, &outcome->notes,
        "Background processes were stopped when the command ended. Start a server and use it within one command.");
  }
}

static void supervise_with_slurm(struct job job, struct scanner *scanner, struct snapshot *before,
                                 struct observer *observer, struct outcome *outcome) {
  struct slurm_broker broker;
  struct failure why;
  if (slurm_broker_start(&broker, &job, &why)) {
    supervise(&job, scanner, before, observer, outcome);
  } else {
    *outcome = (struct outcome){.error = text_copy(broker.arena, why.message), .code = EXIT_CANNOT_START};
  }
  slurm_broker_stop(&broker);
}

static struct outcome launch_now(const struct job *job, struct audit *audit) {
  static struct scanner scanner; /* large, and mostly never touched */
  struct plan *plan = job->request->plan;
  struct arena *arena = plan->arena;
  struct outcome outcome = {0};
  struct failure why;
  if (job->selection.choice.name && !plan_prepare(plan, job->request->trusted, &why)) {
    return (struct outcome){.error = text_copy(arena, why.message), .code = EXIT_CANNOT_START};
  }
  const struct backend *backend = job->selection.choice.builtin;
  plan->without_mounts = !backend || backend->without_mounts;
  struct strings words = {0};
  strings_extend(arena, &words, job->variables.items);
  strings_extend(arena, &words, job->command.items);
  scanner.needles.count = 0;
  scanner_init(&scanner, arena, &words);
  refusals_prepare(plan, &scanner);
  struct snapshot before = policy_flag(plan->policy, KEY_ENABLED) ? watch_begin(plan) : (struct snapshot){0};

  *audit = audit->record ? *audit : audit_begin(job);
  /* A backend with no private /tmp needs a directory in its place, also for one run of the program. */
  const char *conversation = plan->host->conversation;
  plan->host->conversation = conversation ? conversation : text_format(arena, "%d", (int)getpid());
  struct watcher watcher;
  if (watcher_begin(&watcher, job, audit->record, &why)) {
    supervise_with_slurm(*job, &scanner, &before, &watcher.observer, &outcome);
  } else {
    outcome = (struct outcome){.error = text_copy(arena, why.message), .code = EXIT_CANNOT_START};
  }
  strings_extend(arena, &outcome.alarms, watcher_end(&watcher).items);
  if (!conversation && !(backend && backend->covers) && !conversation_end(plan->host, &why)) {
    list_push(arena, &outcome.alarms, text_copy(arena, why.message));
  }
  plan->host->conversation = conversation;
  if (backend == &bwrap_backend) {
    remove_mount_points(plan);
  }
  strings_extend(arena, &outcome.alarms, watch_check(plan, &before).items);
  if (!outcome.error) {
    add_notes(job, &scanner, &outcome);
  }
  return outcome;
}

static struct outcome attempt(const struct job *job, struct audit *audit) {
  const struct plan *plan = job->request->plan;
  if (!plan->staged || !policy_flag(plan->policy, KEY_ENABLED)) {
    return launch_now(job, audit);
  }
  struct stage stage;
  struct outcome outcome = {0};
  if (stage_begin_run(&stage, job, &outcome)) {
    outcome = launch_now(job, audit);
    stage_end_run(&stage, &outcome);
  }
  return outcome;
}

/* Only a built-in backend is given the Plan anew; any other has its argv already. */
static bool deserves_retry(const struct job *job, const struct outcome *outcome, int failures, long long began) {
  return clock_milliseconds() - began < RETRY_FOR_MS && outcome->backend_failed && job->selection.choice.builtin &&
         plan_is_outdated(job->request->plan, failures <= RETRIES_IN_DOUBT);
}

struct outcome launch(const struct job *job) {
  struct arena *arena = job->request->host->arena;
  struct audit audit = {0};
  struct failure why;
  struct outcome outcome = {0};
  struct host *host = job->request->host;
  /* What a crash has left unchecked must not be in the Plan, as if it were the user's. */
  bool outdated = finish_abandoned(host);
  for (int count = 0; count == 0 || (outdated = deserves_retry(job, &outcome, count, audit.began)); count++) {
    outcome = !outdated || job_replan(job, &why)
                  ? attempt(job, &audit)
                  : (struct outcome){.error = text_copy(arena, why.message), .code = EXIT_CANNOT_START};
  }
  strings_extend(arena, &outcome.alarms, untold_take(host, job->request->plan->workspace->path).items);
  if (audit.record && !audit_end(&audit, &outcome, &why)) {
    list_push(arena, &outcome.alarms, text_copy(arena, why.message));
  }
  return outcome;
}
