#include "sandbox/sandbox.h"

#include "backend/network.h"
#include "os/descriptor.h"
#include "plan/diff.h"
#include "sandbox/audit.h"
#include "sandbox/replan.h"
#include "sandbox/service.h"

enum { RETRIES_IN_DOUBT = 3, RETRY_FOR_MS = 10000 };

const struct service *const services[] = {
#define SERVICE(name) &name##_service,
#include "features.def"
    NULL};

static bool start_services(struct sandbox *self, struct failure *why) {
  while (services[self->started]) {
    const struct service *service = services[self->started];
    void *state = self->states[self->started++] = arena_alloc(self->spec.request->host->arena, service->size);
    if (service->start && !service->start(state, self, why)) {
      sandbox_close(self);
      return false;
    }
  }
  return true;
}

bool sandbox_open(struct sandbox *self, const struct sandbox_spec *spec, struct failure *why) {
  *self = (struct sandbox){*spec, arena_alloc(spec->request->host->arena, COUNT_OF(services) * sizeof(void *))};
  return start_services(self, why);
}

void sandbox_close(struct sandbox *self) {
  while (self->started > 0) {
    const struct service *service = services[--self->started];
    if (service->stop) {
      service->stop(self->states[self->started]);
    }
  }
}

bool sandbox_update(struct sandbox *self, const struct plan *plan, struct failure *why) {
  struct request *request = self->spec.request, old = *request;
  const struct choice *choice = &self->spec.selection.choice;
  plan = plan->policy == old.policy ? plan : network_settle(plan, choice, false, why);
  if (!plan || (choice->builtin && !backend_bears(plan, choice->builtin, why))) {
    return false;
  }
  request->host = plan->host;
  request->policy = plan->policy;
  request->plan = plan;
  if (self->spec.ready && !self->spec.ready(&self->spec, why)) {
    *request = old;
    return false;
  }
  struct plan_diff diff = plan_diff(old.plan, request->plan);
  if (!plan_diff_is_empty(&diff)) { /* the next call starts the services again, on the new Plan */
    sandbox_close(self);
  }
  return true;
}

static bool make_ready(struct sandbox *self, struct failure *why) {
  bool ready = start_services(self, why);
  while (ready && self->outdated) {
    const struct plan *plan = plan_rebuild(self->spec.request->plan, why);
    self->outdated = !plan || !sandbox_update(self, plan, why);
    ready = !self->outdated && start_services(self, why);
  }
  return ready;
}

/* Only a built-in backend is given the Plan anew; any other has its argv already. */
static bool deserves_retry(const struct sandbox *self, const struct outcome *outcome, int failures, long long began) {
  return outcome->backend_failed && clock_milliseconds() - began < RETRY_FOR_MS &&
         self->spec.selection.choice.builtin &&
         plan_is_outdated(self->spec.request->plan, failures <= RETRIES_IN_DOUBT);
}

struct outcome sandbox_exec(struct sandbox *self, const struct exec_spec *exec) {
  struct arena *arena = self->spec.request->host->arena;
  struct audit audit = audit_begin(&self->spec, exec);
  struct failure why;
  struct outcome outcome;
  long long first_failure = 0;
  int failures = 0;
  bool again;
  self->outdated |= self->calls > 0; /* an earlier call may have made what a guard now has to hold */
  do {
    outcome = make_ready(self, &why) ? call_run(self, exec, audit.record) : outcome_of_failure(arena, &why);
    first_failure = first_failure ? first_failure : clock_milliseconds();
    again = deserves_retry(self, &outcome, ++failures, first_failure);
    self->outdated |= again;
  } while (again);
  if (!audit_end(&audit, &outcome, &why)) {
    list_push(arena, &outcome.alarms, text_copy(arena, why.message));
  }
  return outcome;
}

struct outcome job_run(const struct job *job) {
  struct sandbox sandbox;
  struct failure why;
  if (!sandbox_open(&sandbox, &job->sandbox, &why)) {
    return outcome_of_failure(job->sandbox.request->host->arena, &why);
  }
  struct outcome outcome = sandbox_exec(&sandbox, &job->exec);
  sandbox_close(&sandbox);
  return outcome;
}
