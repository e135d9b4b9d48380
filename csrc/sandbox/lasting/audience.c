/* What a holder tells: events to its calls and its watchers, and what it is running. */
#include "sandbox/lasting/holder.h"

#include "base/json.h"
#include "host/names.h"

#include <unistd.h>

void audience_relay(struct holder *self, const struct event *event) {
  guests_each(guest, self) {
    if (guest->state == GUEST_WATCHING) {
      guest_tell(guest, event);
    }
  }
}

/* Nothing says which call a connection came from, so the question goes to the latest that can ask. */
static bool ask(struct holder *self, const struct event *event) {
  struct guest *asker = NULL;
  guests_each(guest, self) {
    asker = guest->state == GUEST_INSIDE && guest->flags & KNOCK_ASKS ? guest : asker;
  }
  if (asker) {
    guest_tell(asker, event);
  } else {
    audience_relay(self, event);
  }
  return asker || holder_count(self, GUEST_WATCHING) > 0;
}

bool audience_hear(void *holder, const struct event *event) {
  struct holder *self = holder;
  if (event->kind == EVENT_QUESTION) {
    return ask(self, event);
  }
  guests_each(guest, self) {
    bool opens = guest->state == GUEST_WAITING && self->phase == SANDBOX_OPENING;
    if (guest->state == GUEST_INSIDE || guest->state == GUEST_LEAVING || opens) {
      guest_tell(guest, event);
    }
  }
  audience_relay(self, event);
  return true;
}

static const struct value *describe_call(const struct guest *guest, struct arena *arena, const char *directory) {
  struct value *call = value_map(arena);
  value_set_string(arena, call, "command", guest->command);
  value_set_number(arena, call, "pid", guest->pid);
  long long seconds = (clock_milliseconds() - guest->began) / 1000;
  value_set_number(arena, call, "seconds", (double)seconds);
  if (guest->job) {
    value_set_number(arena, call, "job", guest->job);
    value_set_string(arena, call, "output", directory ? job_output_path(arena, directory, guest->job) : NULL);
  }
  return call;
}

const char *audience_list(const struct holder *self, struct arena *arena) {
  struct value *report = value_map(arena), *calls = value_list(arena), *jobs = value_list(arena);
  value_set_string(arena, report, "name", self->name);
  value_set_number(arena, report, "pid", getpid());
  value_set_boolean(arena, report, "owned", self->owned);
  if (self->terms) {
    const struct plan *plan = terms_plan(self->terms);
    struct host host = *plan->host;
    host.arena = arena;
    host.variables = value_copy(arena, host.variables);
    value_set_string(arena, report, "workspace", plan->workspace->path);
    value_set_string(arena, report, "backend", self->terms->job.sandbox.selection.choice.name);
    value_set_string(arena, report, "profile", policy_string(plan->policy, KEY_PROFILE));
    value_set_string(arena, report, "agent", host.agent);
    value_set_string(arena, report, "file", host.chat_file);
    value_set_boolean(arena, report, "staged", plan->stage && self->phase != SANDBOX_CLOSED);
    guests_each(guest, self) {
      if (guest_runs(guest)) {
        value_append(arena, guest->job ? jobs : calls, describe_call(guest, arena, output_directory(&host)));
      }
    }
  }
  value_set(arena, report, "calls", calls);
  value_set(arena, report, "jobs", jobs);
  return json_write_exact(arena, report);
}
