#include "cli/cli.h"

#include "base/version.h"
#include "report/doctor.h"
#include "report/page.h"
#include "report/status.h"

#include <stdlib.h>

int command_doctor(struct invocation *invocation) {
  static struct registry registry;
  struct arena *arena = invocation->arena;
  struct request request = {0};
  struct failure why;
  /* A policy that gives no Plan is a finding like any other. */
  if (!invocation_inquiry(invocation, &request, &why) && !request.policy) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  registry_add_builtins(&registry);
  const struct value *report = doctor_report(
      &request, status_report(&request, &registry, NULL, policy_string(request.policy, KEY_BACKEND), false));
  int status = value_get_boolean(report, "ok") ? EXIT_SUCCESS : EXIT_FAILURE;
  return invocation->json.count > 0 ? print_json(arena, report, status)
                                    : print(page_text(arena, doctor_page(arena, report)), status);
}
