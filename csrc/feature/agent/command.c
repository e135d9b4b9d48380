/* `agent`, and what --agent does for the other commands. */
#include "cli/cli.h"

#include "base/version.h"

#include <stdlib.h>

static bool list_entry(struct host *host, const struct policy *policy, const char *name, struct value *list,
                       struct failure *why) {
  struct admission admission;
  if (!agent_find(host, policy, name, &admission, why)) {
    return false;
  }
  struct value *entry = value_map(host->arena);
  value_set_string(host->arena, entry, "name", name);
  value_set_string(host->arena, entry, "program", admission.program);
  value_set_string(host->arena, entry, "credential", agent_credential(host, policy, &admission));
  value_set_string(host->arena, entry, "state", admission.state);
  value_append(host->arena, list, entry);
  return true;
}

static int list_agents(const struct invocation *invocation, struct host *host, const struct policy *policy) {
  struct arena *arena = invocation->arena;
  struct strings names = agent_names(arena, policy);
  struct value *list = value_list(arena), *report = value_map(arena);
  struct buffer text = {.arena = arena};
  struct failure why;
  list_each(name, &names) {
    if (!list_entry(host, policy, *name, list, &why)) {
      return complain(arena, EXIT_USAGE, why.message);
    }
    const struct value *entry = list->items[list->count - 1].value;
    const char *program = value_get_string(entry, "program"), *credential = value_get_string(entry, "credential");
    buffer_add(&text, text_format(arena, "%-10s %-16s %s\n", *name, credential ? credential : "no key or login",
                                  program ? text_inert(arena, program, strlen(program)) : "not installed"));
  }
  value_set_number(arena, report, "version", 1);
  value_set(arena, report, "agents", list);
  return invocation->json.count > 0 ? print_json(arena, report, EXIT_SUCCESS) : print(buffer_text(&text), EXIT_SUCCESS);
}

static int reset(struct host *host, const struct policy *policy, const struct admission *admission) {
  struct arena *arena = host->arena;
  struct failure why;
  if (!agent_reset(host, policy, admission, &why)) {
    return complain(arena, EXIT_FAILURE, why.message);
  }
  return complain(arena, EXIT_SUCCESS,
                  text_format(arena, "%s has no state in the %s now; your own files for it are as they were",
                              admission->agent.name, admission->in_image ? "container" : "sandbox"));
}

/* The flags for autonomy go last, since some agents take them only after a subcommand. */
static struct strings command_line(const struct invocation *invocation, bool confined) {
  struct arena *arena = invocation->arena;
  const struct admission *admission = invocation->admission;
  const char *const *given = invocation->operands.items + 1;
  struct strings words = {0};
  strings_add(arena, &words, admission->program);
  strings_extend(arena, &words, admission->agent.command + 1);
  words_each(word, confined ? admission->agent.arguments : NULL) {
    list_push(arena, &words, agent_with_state(arena, *word, admission->state));
  }
  for (; *given && !text_equal(*given, "--"); given++) {
    list_push(arena, &words, *given);
  }
  strings_extend(arena, &words, invocation->autonomous.count > 0 ? admission->agent.autonomous : NULL);
  strings_extend(arena, &words, given);
  return words;
}

static void warn_of_missing_login(const struct request *request, const struct admission *admission) {
  struct arena *arena = request->host->arena;
  const struct agent *agent = &admission->agent;
  if (agent->keys && !agent->quiet && !agent_credential(request->host, request->policy, admission) &&
      !agent_has_volume(request->plan, admission)) {
    complain(arena, 0,
             text_format(arena,
                         "warning: %s has no key or login in the sandbox: set %s%s. agents.%s.quiet = true "
                         "silences this",
                         agent->name, agent->keys[0], agent->login ? ", or log in here once" : "", agent->name));
  }
}

bool ready_for_agent(const struct job *job, struct failure *why) {
  return agent_furnish(job->request->plan, job->context, why);
}

bool ready_for_model(const struct job *job, struct failure *why) {
  const struct admission *admission = job->context;
  if (!agent_check_reach(job->request->plan, &admission->agent, why) || !ready_for_agent(job, why)) {
    return false;
  }
  warn_of_missing_login(job->request, admission);
  return true;
}

static int start(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct request request;
  struct failure why;
  if (!invocation_request(invocation, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  const struct agent *agent = &invocation->admission->agent;
  bool confined = policy_flag(request.policy, KEY_ENABLED);
  if (!confined && invocation->autonomous.count > 0) {
    return complain(arena, EXIT_USAGE,
                    text_format(arena, "--autonomous is only for a confined agent, and the sandbox is off (%s)",
                                request.policy->settings[KEY_ENABLED].layer));
  }
  if (!invocation->admission->program) {
    return complain(arena, EXIT_NOT_FOUND,
                    text_format(arena, "%s was not found; install it, or give its path in sandbox.agents.%s.command",
                                agent->command[0], agent->name));
  }
  if (!confined) {
    complain(arena, 0, text_format(arena, "warning: the sandbox is off, so %s runs unconfined", agent->name));
  }
  return run_request(invocation, &request, command_line(invocation, confined), ready_for_model);
}

int command_agent(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  size_t operands = invocation->operands.count;
  bool resets = invocation->reset.count > 0;
  if (operands == 0 && (resets || invocation->autonomous.count > 0)) {
    return complain(arena, EXIT_USAGE, "name the agent: flemma-sandbox agent NAME [OPTIONS] [-- ARGS]");
  }
  if (resets && operands + invocation->autonomous.count > 1) {
    return complain(arena, EXIT_USAGE, "--reset starts nothing, so it takes no arguments for the agent");
  }
  if (operands > 0 && !resets) {
    list_push(arena, &invocation->agent, invocation->operands.items[0]);
    return start(invocation);
  }
  struct host *host = NULL;
  struct layers layers = {0};
  struct admission admission;
  struct failure why;
  if (!invocation_layers(invocation, &host, &layers, &why) ||
      (resets && !agent_find(host, policy_merge(arena, &layers), invocation->operands.items[0], &admission, &why))) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  return resets ? reset(host, policy_merge(arena, &layers), &admission)
                : list_agents(invocation, host, policy_merge(arena, &layers));
}
