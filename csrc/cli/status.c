#include "cli/cli.h"

#include "base/version.h"
#include "report/page.h"
#include "report/status.h"
#include "sandbox/lasting/roster.h"

#include <stdlib.h>

int command_status(struct invocation *invocation) {
  static struct registry registry;
  struct arena *arena = invocation->arena;
  struct request request;
  struct failure why;
  if (!invocation_inquiry(invocation, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  registry_add_builtins(&registry);
  struct value *status = status_report(&request, &registry, NULL, policy_string(request.policy, KEY_BACKEND), false);
  value_set(arena, status, "sandboxes", roster_of_workspace(request.host, request.plan->workspace->path));
  return invocation->json.count > 0 ? print_json(arena, status, EXIT_SUCCESS)
                                    : print(page_text(arena, status_page(arena, status)), EXIT_SUCCESS);
}
