#include "cli/cli.h"

#include "backend/registry.h"
#include "base/version.h"
#include "feature/net/explain.h"
#include "plan/explain.h"
#include "request/project.h"

#include <unistd.h>

static int print_answer(const struct invocation *invocation, const struct value *answer, bool allowed) {
  struct arena *arena = invocation->arena;
  const char *text = value_get_string(answer, "text");
  int status = !allowed;
  return invocation->json.count > 0 ? print_json(arena, answer, status)
                                    : print(text_format(arena, "%s\n", text_inert(arena, text, strlen(text))), status);
}

static int explain_destination(const struct invocation *invocation, struct request *request,
                               const struct destination *to) {
  static struct registry registry;
  struct failure why;
  registry_add_builtins(&registry);
  /* The fallback depends on the backend. Without one, the answer is about the mode that was asked for. */
  (void)registry_select(&registry, NULL, request, policy_string(request->policy, KEY_BACKEND), &(struct selection){0},
                        &why);
  const struct value *answer = network_explain(request->plan, to);
  return print_answer(invocation, answer, value_get_boolean(answer, "reachable"));
}

int command_why(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct request request;
  struct failure why;
  if (!invocation_inquiry(invocation, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  if (request.host->project->fault) {
    return complain(arena, EXIT_USAGE, request.host->project->fault);
  }
  if (!request_admit(&request, &why)) {
    complain(arena, 0, text_format(arena, "warning: %s. Until then only its hidden_paths count", why.message));
  }
  if (!*invocation->operands.items[0]) {
    return complain(arena, EXIT_USAGE, "why needs a path that is not empty");
  }
  struct destination to;
  if (network_names_destination(invocation->operands.items[0], &to) &&
      access(invocation->operands.items[0], F_OK) != 0) {
    return explain_destination(invocation, &request, &to);
  }
  const char *path = invocation_path(invocation, invocation->operands.items[0]);
  if (!path) {
    return complain(arena, EXIT_USAGE, "the working directory no longer exists; give an absolute path");
  }
  const struct value *answer = plan_explain(request.plan, path);
  return print_answer(invocation, answer,
                      value_get_boolean(answer, "writable") ||
                          text_index(WORDS("staged", "overlaid"), value_get_string(answer, "access")) >= 0);
}
