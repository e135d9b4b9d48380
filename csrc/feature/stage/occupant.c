#include "feature/stage/occupant.h"

#include "report/page.h"
#include "sandbox/lasting/roster.h"

struct occupant find_occupant(const struct plan *plan) {
  struct arena *arena = plan->arena;
  const char *stop = plan->host->plugin ? host_command(plan->host, "stop") : "flemma-sandbox stop";
  const struct value *sandboxes = roster_of_workspace(plan->host, plan->workspace->path);
  list_each(item, sandboxes) {
    const struct value *jobs = value_get_items(item->value, "jobs");
    const char *name = page_field(item->value, "name"), *agent = value_get_string(item->value, "agent");
    if (!value_get_boolean(item->value, "staged")) {
      continue;
    }
    if (jobs->count == 1 && value_get_items(item->value, "calls")->count == 0) {
      double job = value_get_number(jobs->items[0].value, "job");
      return (struct occupant){text_format(arena, "job %.0f of the sandbox %s", job, name),
                               text_format(arena, ". `%s %s %.0f` stops that job (%.60s)", stop, name, job,
                                           page_field(jobs->items[0].value, "command"))};
    }
    return (struct occupant){jobs->count > 0 ? text_format(arena, "the sandbox %s", name)
                             : agent         ? text_format(arena, "the agent in the sandbox %s", name)
                                             : text_format(arena, "a command in the sandbox %s", name),
                             text_format(arena, ". `%s %s` stops all that runs there, which %s lists", stop, name,
                                         plan->host->plugin ? host_command(plan->host, "ps") : "flemma-sandbox ps")};
  }
  return (struct occupant){"a run", ""};
}
