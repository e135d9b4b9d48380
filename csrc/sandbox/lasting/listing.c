/* What a holder says that it is running. */
#include "sandbox/lasting/holder.h"

#include "base/json.h"
#include "host/names.h"

#include <unistd.h>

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

const char *holder_listing(const struct holder *self, struct arena *arena) {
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
