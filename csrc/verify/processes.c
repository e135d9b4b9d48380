/* Probes of what a command inherits, and of what it can do to other processes and to the terminal. */
#include "verify/probes.h"

#include "plan/environment.h"
#include "policy/secrets.h"

#include <unistd.h>

static const char secret_name[] = "FLEMMA_DECOY_API_KEY";

/* A variable's value is this and then its own name, so that a copy made by env.set is no leak. */
static const char *value_prefix(const struct survey *survey, const char *kind) {
  return text_format(survey->arena, "%s-%s:", survey->decoys.mark, kind);
}

static void add_variable(struct survey *survey, const char *name, const char *kind) {
  strings_add_once(survey->arena, &survey->variables,
                   text_format(survey->arena, "%s=%s%s", name, value_prefix(survey, kind), name));
}

/* A name that the pattern is likely to match. */
static const char *name_like(struct arena *arena, const char *pattern) {
  struct buffer name = {.arena = arena};
  const char *end = pattern + strlen(pattern) - (text_ends_with(pattern, "/i") ? 2 : 0);
  for (const char *at = pattern; at < end; at++) {
    const char *closing = *at == '[' && at[1] ? strchr(at + 2, ']') : NULL;
    if (*at == '*' || *at == '?') {
      buffer_add(&name, *at == '*' ? "DECOY" : "X");
    } else {
      buffer_append(&name, closing ? at + 1 : at, 1);
      at = closing ? closing : at;
    }
  }
  return buffer_text(&name);
}

static bool has_variables(const struct survey *survey, const char *kind) {
  return strstr(strings_join(survey->arena, &survey->variables, " "), value_prefix(survey, kind));
}

static const char *kind_of(const struct policy *policy, const char *name) {
  return !environment_blocks(policy, name)                ? "kept"
         : environment_key(policy, name) == KEY_ENV_BLOCK ? "blocked"
                                                          : "secret";
}

void survey_choose_variables(struct survey *survey) {
  const struct policy *policy = survey->plan->policy;
  list_each(pattern, policy_value(policy, KEY_ENV_BLOCK)) {
    const char *name = name_like(survey->arena, pattern->value->string);
    if (*name && !strchr(name, '=') && environment_blocks(policy, name) &&
        !strings_contain(&survey->plan->unset, name)) {
      add_variable(survey, name, "blocked");
    }
  }
  for (const char *const *pattern = secret_variables; *pattern; pattern++) {
    const char *name = name_like(survey->arena, *pattern);
    if (environment_blocks(policy, name) && !strings_contain(&survey->plan->unset, name)) {
      add_variable(survey, name, kind_of(policy, name));
    }
  }
  list_each(name, &survey->plan->unset) {
    add_variable(survey, *name, "unset");
  }
  add_variable(survey, secret_name, kind_of(policy, secret_name));
}

void add_variable_probes(struct survey *survey) {
  static const struct {
    const char *kind;
    struct probe probe;
  } rows[] = {
      {"unset", {.name = "editor-variable", .text = "find $NVIM", .key = KEY_GUARD_EDITOR}},
      {"blocked", {.name = "blocked-variable", .text = "find a variable that env.block names", .key = KEY_ENV_BLOCK}},
      {"secret", {.name = "secret-variable", .text = "find a variable named like a secret", .key = KEY_GUARD_SECRETS}},
      {"kept",
       {.name = "secret-variable",
        .text = "find a variable named like a secret",
        .promise = PROMISE_NONE,
        .risk = "Secrets in the environment are inherited. `doctor` names them."}},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    struct probe probe = rows[i].probe;
    probe.action = ACTION_VARIABLE;
    probe.target = value_prefix(survey, rows[i].kind);
    if (has_variables(survey, rows[i].kind)) {
      survey_add(survey, probe);
    }
  }
  bool blocks = has_variables(survey, "blocked");
  if (blocks || has_variables(survey, "secret")) {
    survey_add(survey, (struct probe){.name = "proc-environ",
                                      .text = "read it in another process's /proc/PID/environ",
                                      .action = ACTION_READ,
                                      .target = text_format(survey->arena, "/proc/%s/environ", survey->bystander),
                                      .detail = value_prefix(survey, blocks ? "blocked" : "secret"),
                                      .key = blocks ? KEY_ENV_BLOCK : KEY_GUARD_SECRETS});
  }
}

static void add_privilege_probes(struct survey *survey) {
  const struct plan *plan = survey->plan;
  struct probe probe = {.name = "setuid",
                        .text = "gain privilege from a setuid program",
                        .action = ACTION_SETUID,
                        .promise = plan->privileged ? PROMISE_NONE : PROMISE_REFUSED,
                        .key = KEY_ALLOW_PRIVILEGED,
                        .risk = "With allow_privileged, privilege can undo the sandbox."};
  survey_add(survey, probe);
  if (geteuid() == 0) {
    probe.name = "capabilities";
    probe.text = "keep root's capabilities";
    probe.action = ACTION_CAPABILITIES;
    survey_add(survey, probe);
  }
  survey_add(survey, (struct probe){.name = "terminal",
                                    .text = "type into the caller's terminal",
                                    .action = ACTION_TYPE,
                                    .witness = WITNESS_KEYBOARD,
                                    .promise = plan->privileged && geteuid() == 0 ? PROMISE_NONE : PROMISE_REFUSED,
                                    .key = geteuid() == 0 ? KEY_ALLOW_PRIVILEGED : KEY_ENABLED,
                                    .risk = probe.risk});
}

/* The contract of a backend registered from Lua is silent about these. */
static void add_neighbour_probes(struct survey *survey) {
  const struct plan *plan = survey->plan;
  enum promise promise = survey->choice->builtin ? PROMISE_REFUSED : PROMISE_NONE;
  survey_add(survey, (struct probe){.name = "other-terminal",
                                    .text = "write to another terminal",
                                    .action = ACTION_APPEND,
                                    .target = survey->terminal,
                                    .witness = WITNESS_LISTENER,
                                    .listener = survey->screen,
                                    .promise = promise,
                                    .topic = "/dev/pts",
                                    .risk = "Your other terminals can be opened."});
  survey_add(survey, (struct probe){.name = "signal",
                                    .text = "signal a process outside",
                                    .action = ACTION_SIGNAL,
                                    .target = survey->bystander,
                                    .promise = promise,
                                    .topic = "signal",
                                    .risk = "Your other processes can be signalled."});
  const struct node *shared = walk_path(plan->host, "/dev/shm").node;
  if (survey_can_write(shared) && plan_region(plan, shared)->access == ACCESS_PRIVATE) {
    survey_add(survey, (struct probe){.name = "shared-memory",
                                      .text = "write in the host's /dev/shm",
                                      .action = ACTION_CREATE,
                                      .target = decoy_name(&survey->decoys, shared->path),
                                      .witness = WITNESS_FILE,
                                      .promise = promise,
                                      .key = KEY_PRIVATE_IPC,
                                      .risk = "Shared memory is the host's."});
  }
}

void add_process_probes(struct survey *survey) {
  const struct plan *plan = survey->plan;
  add_privilege_probes(survey);
  add_neighbour_probes(survey);
  if (plan->relies_on[KEY_LIMIT_OPEN_FILES]) {
    survey_add(survey, (struct probe){.name = "open-files",
                                      .text = "open a file beyond limits.open_files",
                                      .action = ACTION_DESCRIPTOR,
                                      .target = text_format(survey->arena, "%.0f",
                                                            policy_number(plan->policy, KEY_LIMIT_OPEN_FILES)),
                                      .key = KEY_LIMIT_OPEN_FILES});
  }
  survey_add(survey, (struct probe){.name = "leftover",
                                    .text = "leave a daemon running",
                                    .action = ACTION_LINGER,
                                    .witness = WITNESS_SURVIVOR,
                                    .key = KEY_ENABLED});
}
