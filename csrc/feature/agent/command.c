/* `agent`, and what --agent does for the other commands. */
#include "feature/agent/command.h"

#include "base/version.h"
#include "feature/agent/config/local.h"

#include <stdint.h>
#include <stdlib.h>

static struct {
  struct strings agent, reset, autonomous;
  const char *program; /* in place of the agent's own; or NULL */
} given;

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
static struct strings command_line(const struct invocation *invocation, struct host *host, bool confined) {
  struct arena *arena = invocation->arena;
  const struct admission *admission = invocation->context;
  const char *const *rest = invocation->operands.items + 1;
  struct strings words = {0};
  strings_add(arena, &words, admission->program);
  strings_extend(arena, &words, admission->agent.command + 1);
  words_each(word, confined ? admission->agent.arguments : NULL) {
    list_push(arena, &words, agent_with_state(arena, *word, admission->state));
  }
  strings_extend(arena, &words, confined ? local_settings_flag(host, admission).items : NULL);
  for (; *rest && !text_equal(*rest, "--"); rest++) {
    list_push(arena, &words, *rest);
  }
  strings_extend(arena, &words, given.autonomous.count > 0 ? admission->agent.autonomous : NULL);
  strings_extend(arena, &words, rest);
  return words;
}

/* A launch that is tried again is made ready again. */
static void warn_once(struct arena *arena, const char *text) {
  static struct strings said;
  if (text && !strings_contain(&said, text)) {
    list_push(arena, &said, text);
    complain(arena, 0, text_format(arena, "warning: %s", text));
  }
}

static void warn_of_missing_login(const struct request *request, const struct admission *admission) {
  struct arena *arena = request->host->arena;
  const struct agent *agent = &admission->agent;
  if (agent->keys && !agent->quiet && !agent_credential(request->host, request->policy, admission) &&
      !agent_has_volume(request->plan, admission)) {
    warn_once(arena,
              text_format(arena,
                          "%s has no key or login in the sandbox: set %s%s. agents.%s.quiet = true "
                          "silences this",
                          agent->name, agent->keys[0], agent->login ? ", or log in here once" : "", agent->name));
  }
}

static bool ready_for_agent(const struct sandbox_spec *spec, struct failure *why) {
  struct plan *plan = plan_amend(spec->request->plan);
  struct strings warnings = {0};
  spec->request->plan = plan;
  bool written = agent_write_config(plan, spec->context, &warnings, why);
  list_each(warning, &warnings) {
    warn_once(plan->arena, text_inert(plan->arena, *warning, strlen(*warning)));
  }
  return written;
}

static bool ready_for_model(const struct sandbox_spec *spec, struct failure *why) {
  const struct admission *admission = spec->context;
  if (!agent_check_reach(spec->request->plan, &admission->agent, why)) {
    return false;
  }
  warn_of_missing_login(spec->request, admission);
  warn_once(spec->request->host->arena, agent_refused_hosts(spec->request->plan, admission));
  return ready_for_agent(spec, why);
}

static bool add_layers(struct invocation *invocation, struct host *host, struct layers *layers, struct failure *why) {
  const char *name = option_value(&given.agent);
  if (!name) {
    return true;
  }
  struct admission *admission = arena_new(invocation->arena, struct admission);
  if (!agent_find(host, policy_merge(invocation->arena, layers), name, admission, why)) {
    return false;
  }
  if (given.program) {
    admission->program = admission->in_image ? given.program : agent_locate(host, given.program);
  }
  invocation->ready = ready_for_agent;
  invocation->context = admission;
  return agent_admit(host, admission, layers, why);
}

bool agent_request(struct invocation *invocation, const char *program, struct request *request, struct failure *why) {
  given.program = program;
  bool made = invocation_request(invocation, request, why);
  invocation->ready = invocation->context ? ready_for_model : NULL;
  return made;
}

static int start(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  struct request request;
  struct failure why;
  if (!agent_request(invocation, NULL, &request, &why)) {
    return complain(arena, EXIT_USAGE, why.message);
  }
  const struct admission *admission = invocation->context;
  const struct agent *agent = &admission->agent;
  bool confined = policy_flag(request.policy, KEY_ENABLED);
  if (!confined && given.autonomous.count > 0) {
    return complain(arena, EXIT_USAGE,
                    text_format(arena, "--autonomous is only for a confined agent, and the sandbox is off (%s)",
                                request.policy->settings[KEY_ENABLED].layer));
  }
  if (!admission->program) {
    return complain(arena, EXIT_NOT_FOUND,
                    text_format(arena, "%s was not found; install it, or give its path in sandbox.agents.%s.command",
                                agent->command[0], agent->name));
  }
  if (!confined) {
    complain(arena, 0, text_format(arena, "warning: the sandbox is off, so %s runs unconfined", agent->name));
  }
  if (confined && !own_a_name(invocation, &request, agent->name, &why)) {
    complain(arena, 0, text_format(arena, "warning: nothing can be granted while it runs: %s", why.message));
  }
  return run_request(invocation, &request, command_line(invocation, request.host, confined));
}

static int command_agent(struct invocation *invocation) {
  struct arena *arena = invocation->arena;
  size_t operands = invocation->operands.count;
  bool resets = given.reset.count > 0;
  if (operands == 0 && (resets || given.autonomous.count > 0)) {
    return complain(arena, EXIT_USAGE, "name the agent: flemma-sandbox agent NAME [OPTIONS] [-- ARGS]");
  }
  if (resets && operands + given.autonomous.count > 1) {
    return complain(arena, EXIT_USAGE, "--reset starts nothing, so it takes no arguments for the agent");
  }
  if (operands > 0 && !resets) {
    list_push(arena, &given.agent, invocation->operands.items[0]);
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

static const char *agent_words(struct arena *arena) {
  struct strings names = {0};
  for (const struct agent *agent = builtin_agents; agent->name; agent++) {
    strings_add(arena, &names, agent->name);
  }
  return strings_join(arena, &names, " ");
}

static const struct command commands[] = {
    {"agent", "NAME [-- ARGS]", "Start a terminal agent in the sandbox; with no name, list them",
     OPTIONS_POLICY | OPTIONS_REPORT | OPTIONS_JOB, 0, SIZE_MAX - 1, command_agent, .list_verbs = agent_words},
    {"acp", "-- COMMAND...", "Run an editor's ACP agent in the sandbox, its requests to the editor included",
     OPTIONS_POLICY | OPTIONS_JOB, 1, SIZE_MAX, command_acp},
    {0},
};

static const struct option options[] = {
    {"--agent", "NAME", "Use this agent's policy, and admit its key and state", OPTIONS_POLICY, "agent",
     .values = &given.agent, .list_values = agent_words},
    {"--autonomous", NULL, "Pass the agent its own flag for asking nothing", .command = "agent",
     .values = &given.autonomous},
    {"--reset", NULL, "Wipe the agent's state in the sandbox, logins included", .command = "agent",
     .values = &given.reset},
    {0},
};

const struct feature_commands agent_commands = {commands, options, add_layers};
