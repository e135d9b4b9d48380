#include "sandbox/notes/advice.h"

#include "request/grants.h"

const char *advise_allow(const struct plan *plan, const char *option, const char *target) {
  struct host *host = plan->host;
  struct arena *arena = plan->arena;
  if (!host->name || grants_lock(host, plan->policy)) {
    return NULL;
  }
  const char *space = *option ? " " : "";
  if (host_is_chat(host)) { /* alone it offers the writes that were refused, and it takes a name literally */
    bool offered = !target || (!*option && *target == '/' && plan_judge(plan, target).access != ACCESS_HIDDEN);
    return offered ? host_command(host, "allow")
                   : text_format(arena, "%s %s%s%s", host_command(host, "allow"), option, space, target);
  }
  const char *words = text_format(arena, "%s%s%s", option, space, target ? text_quoted(arena, target) : "PATH");
  return text_format(arena, "flemma-sandbox allow --name %s %s in another terminal%s", host->name, words,
                     host->conversation ? "" : " (once the agent has exited, with --always in place of the name)");
}

const char *advise_ssh(const struct plan *plan, const char *target) {
  const char *allow = advise_allow(plan, "--ssh", target ? target : "HOST");
  return text_format(
      plan->arena, "To let ssh log in to %s, the user can add it to policy.ssh_hosts%s%s.", target ? target : "a host",
      grants_lock(plan->host, plan->policy) ? "" : ", or grant it with ",
      allow ? allow
      : grants_lock(plan->host, plan->policy)
          ? ""
          : text_format(plan->arena, "flemma-sandbox allow --always --ssh %s", target ? target : "HOST"));
}
