/* A job from start to finish, in as many attempts as it takes. */
#include "base/version.h"
#include "sandbox/audit.h"
#include "sandbox/call.h"
#include "sandbox/replan.h"
#include "sandbox/service.h"

enum { RETRIES_IN_DOUBT = 3, RETRY_FOR_MS = 10000 };

struct run {
  struct sandbox_spec spec;
  const struct exec_spec *exec;
  int starter;
  bool outdated; /* the Plan has to be built again */
  struct audit audit;
  int failures;
  long long first_failure;
};

static bool bring_up_to_date(struct run *self, struct failure *why) {
  struct request *request = self->spec.request;
  const struct choice *choice = &self->spec.selection.choice;
  const struct plan *plan = self->outdated ? plan_rebuild(request->plan, why) : request->plan;
  if (!plan || (self->outdated && choice->builtin && !backend_bears(plan, choice->builtin, why))) {
    return false;
  }
  request->plan = plan;
  if (self->outdated && !job_complete(&self->spec, why)) {
    return false;
  }
  plan = choice->name ? plan_create_missing(request->plan, request->trusted, why) : request->plan;
  request->plan = plan ? plan : request->plan;
  return plan;
}

/* Only a built-in backend is given the Plan anew; any other has its argv already. */
static bool deserves_retry(struct run *self, const struct call *call) {
  bool in_doubt = ++self->failures <= RETRIES_IN_DOUBT;
  self->first_failure = self->first_failure ? self->first_failure : clock_milliseconds();
  return (call->visit->lost && in_doubt) ||
         (call->outcome.backend_failed && clock_milliseconds() - self->first_failure < RETRY_FOR_MS &&
          self->spec.selection.choice.builtin && plan_is_outdated(self->spec.request->plan, in_doubt));
}

static struct outcome attempt(struct run *self) {
  struct visit visit = VISIT_NONE;
  struct call call = {&self->spec, self->exec, .visit = &visit, self->starter};
  struct failure why;
  bool admitted = bring_up_to_date(self, &why) && visit_begin(&call, &self->spec, &why);
  if (!self->audit.record) {
    self->audit = audit_begin(&self->spec, self->exec);
  }
  call.record = self->audit.record;
  admitted ? call_run(&call) : call_fail(&call, why.message);
  self->starter = call.starter;
  self->outdated = deserves_retry(self, &call);
  if (!self->outdated && !audit_end(&self->audit, &call.outcome, &why)) {
    list_push(self->spec.request->host->arena, &call.outcome.alarms,
              text_copy(self->spec.request->host->arena, why.message));
  }
  visit_end(&visit, call.outcome.job && call.outcome.started);
  return call.outcome;
}

struct outcome job_run(const struct job *job) {
  struct run run = {job->sandbox, &job->exec, job->exec.background ? job->sandbox.channel : -1};
  run.spec.channel = job->exec.background ? -1 : job->sandbox.channel;
  for (size_t i = 0; i < service_count; i++) {
    run.outdated |= services[i]->recover && services[i]->recover(run.spec.request->host);
  }
  struct outcome outcome;
  do {
    outcome = attempt(&run);
  } while (run.outdated);
  return outcome;
}
