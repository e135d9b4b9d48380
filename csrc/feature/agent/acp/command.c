/* `acp`: a launch like any other, with the message filter on its stdin and stdout. */
#include "feature/agent/command.h"

#include "base/version.h"
#include "feature/agent/acp/relay.h"

#include <stdlib.h>

int command_acp(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct strings command = invocation->operands;
  struct request request;
  struct failure why;
  const char *name = command.items[0];
  if (!agent_request(invocation, strchr(name, '/') ? invocation_path(invocation, name) : name, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  const struct admission *admission = invocation->context;
  if (admission && !(command.items[0] = admission->program)) {
    return complain(arena, EXIT_NOT_FOUND, text_format(arena, "%s was not found; install it, or give its path", name));
  }
  if (setenv("HOME", host_home(request.host), false) != 0) { /* some editors pass only PATH, and git needs this */
    return complain(arena, EXIT_CANNOT_START, "cannot set HOME");
  }
  if (!policy_flag(request.policy, KEY_ENABLED)) {
    complain(arena, 0, text_format(arena, "warning: the sandbox is off, so %s runs unconfined", name));
    return run_request(invocation, &request, command);
  }
  if (!own_a_name(invocation, &request, admission ? admission->agent.name : "acp", &why)) {
    complain(arena, 0, text_format(arena, "warning: nothing can be granted while it runs: %s", why.message));
  }
  struct process relay;
  if (!acp_relay_start(&relay, request.plan, &why)) {
    return complain(arena, EXIT_CANNOT_START, why.message);
  }
  invocation->runs_agent = true;
  int status = run_request(invocation, &request, command);
  return acp_relay_finish(&relay, &why) ? status : complain(arena, EXIT_CANNOT_START, why.message);
}
