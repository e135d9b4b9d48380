/* A sandbox's life and its services. launch.c has its backend. */
#include "sandbox/sandbox.h"

#include "host/conversation.h"
#include "plan/diff.h"
#include "sandbox/replan.h"
#include "sandbox/service.h"

#include <unistd.h>

const struct service *const services[] = {&mounts_service,
#define SERVICE(name) &name##_service,
#include "features.def"
                                          &masks_service, &mend_service, NULL};

const size_t service_count = COUNT_OF(services) - 1;

bool sandbox_tell(const struct sandbox *self, struct event event) {
  return self->owner.hear(self->owner.self, &event);
}

void sandbox_note(const struct sandbox *self, const char *text) {
  (void)sandbox_tell(self, (struct event){EVENT_NOTE, text});
}

void sandbox_alarm(const struct sandbox *self, const char *text) {
  (void)sandbox_tell(self, (struct event){EVENT_ALARM, text});
}

void sandbox_adopt(struct sandbox *self, void *handle) {
  list_push(self->arena, &self->handles, (uv_handle_t *)handle);
}

static void on_closed(uv_handle_t *handle) {
  struct sandbox *self = handle->data;
  if (--self->closing == 0 && self->owner.on_ended) {
    self->owner.on_ended(self->owner.self);
  }
}

void sandbox_release(struct sandbox *self) {
  if (--self->holds > 0) {
    return;
  }
  self->closing = self->handles.count + self->control.open;
  self->control.poll.data = self;
  control_close(&self->control, on_closed);
  list_each(handle, &self->handles) {
    (*handle)->data = self;
    uv_close(*handle, on_closed);
  }
}

void sandbox_abandon(struct sandbox *self) {
  self->exited = true;
  for (size_t i = 0; i < self->started; i++) {
    if (services[i]->on_exit) {
      services[i]->on_exit(self->states[i]);
    }
  }
  sandbox_release(self);
}

static const struct plan *amended(const struct sandbox *self, const struct plan *plan, struct failure *why) {
  for (size_t i = 0; plan && i < self->started; i++) {
    plan = services[i]->amend ? services[i]->amend(self->states[i], plan, why) : plan;
  }
  return plan;
}

static bool start_services(struct sandbox *self, struct failure *why) {
  bool ready = true;
  self->states = arena_alloc(self->arena, service_count * sizeof(void *));
  while (ready && self->started < service_count) {
    const struct service *service = services[self->started];
    void *state = self->states[self->started++] = arena_alloc(self->arena, service->size);
    ready = !service->start || service->start(state, self, why);
  }
  const struct plan *plan = ready ? amended(self, self->setup.plan, why) : NULL;
  if (plan) {
    self->plan = self->setup.plan = plan;
  }
  return plan;
}

bool sandbox_open(struct sandbox *self, struct failure *why) {
  const struct plan *plan = self->plan = self->spec->request->plan;
  struct host *host = plan->host;
  self->arena = self->complaint.arena = host->arena;
  self->setup = (struct setup){plan, &self->spec->selection.choice, .supervised = true};
  self->mount_namespace = self->network_namespace = self->mount_table = self->root = self->terminals = -1;
  self->overlays.namespace = -1;
  self->wants_namespaces = !self->only;
  self->busy = true;
  self->holds = 1;
  (void)uv_timer_init(self->loop, &self->backstop); /* which cannot fail */
  sandbox_adopt(self, &self->backstop);
  /* A backend with no private /tmp needs a directory in its place, also for one run of the program. */
  self->lends_conversation = !host->conversation;
  host->conversation = host->conversation ? host->conversation : text_format(host->arena, "%d", (int)getpid());
  bool started = start_services(self, why);
  if (!started) {
    sandbox_abandon(self);
  }
  return started;
}

static void set_updating(const struct sandbox *self, bool updating) {
  for (size_t i = 0; i < self->started; i++) {
    if (services[i]->on_updating) {
      services[i]->on_updating(self->states[i], updating);
    }
  }
}

bool sandbox_update(struct sandbox *self, const struct plan *plan, struct failure *why) {
  const char *fixed = plan_fixed_difference(self->plan, plan);
  if (fixed) {
    return fail(why, "%s cannot change while it runs", fixed);
  }
  self->outdated = true; /* a fresh launch follows the Plan in every detail */
  if (!(plan = amended(self, plan, why))) {
    return false;
  }
  bool updated = true;
  set_updating(self, true);
  for (size_t i = 0; i < self->started && updated; i++) {
    updated = !services[i]->update || services[i]->update(self->states[i], plan, why);
  }
  set_updating(self, false);
  self->plan = updated ? plan : self->plan;
  return updated;
}

void sandbox_set_busy(struct sandbox *self, bool busy) {
  for (size_t i = 0; i < self->started && busy != self->busy && !self->exited; i++) {
    if (services[i]->on_busy) {
      services[i]->on_busy(self->states[i], busy);
    }
  }
  self->busy = busy;
}

unsigned long sandbox_begin_call(struct sandbox *self) {
  self->last_call++;
  for (size_t i = 0; i < self->started; i++) {
    if (services[i]->on_call) {
      services[i]->on_call(self->states[i]);
    }
  }
  return self->last_call;
}

size_t sandbox_count_calls(const struct sandbox *self, unsigned long last) {
  return self->exited ? 0 : self->owner.count_calls ? self->owner.count_calls(self->owner.self, last) : 1;
}

void sandbox_answer(struct sandbox *self, int question, const char *answer) {
  for (size_t i = 0; i < self->started && !self->exited; i++) {
    if (services[i]->on_answer) {
      services[i]->on_answer(self->states[i], question, answer);
    }
  }
}

void sandbox_collect(struct sandbox *self) {
  unsigned long kills = cgroups_memory_kills(&self->cgroups);
  if (kills > self->memory_kills) {
    sandbox_note(self, "A process was killed for passing policy.limits.memory.");
  }
  self->memory_kills = kills;
  for (size_t i = self->started; i-- > 0;) {
    if (services[i]->collect) {
      services[i]->collect(self->states[i]);
    }
  }
}

void sandbox_inspect(struct sandbox *self) {
  for (size_t i = 0; i < self->started && !self->exited; i++) {
    if (services[i]->inspect) {
      services[i]->inspect(self->states[i]);
    }
  }
}

void sandbox_close(struct sandbox *self) {
  const struct backend *backend = self->setup.choice->builtin;
  struct host *host = self->setup.plan->host;
  struct failure why;
  cgroups_remove(&self->cgroups);
  overlays_release(&self->overlays);
  if (backend_can(backend, CAN_OVERLAY)) {
    remove_mount_points(self->setup.plan);
  }
  while (self->started > 0) {
    const struct service *service = services[--self->started];
    if (service->stop) {
      service->stop(self->states[self->started]);
    }
  }
  int *descriptors[] = {&self->mount_namespace, &self->network_namespace, &self->mount_table, &self->root,
                        &self->terminals};
  for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
    descriptor_close(descriptors[i]);
  }
  if (self->lends_conversation && !(backend && backend->covers) && !conversation_end(host, &why)) {
    sandbox_alarm(self, why.message);
  }
  host->conversation = self->lends_conversation ? NULL : host->conversation;
}
