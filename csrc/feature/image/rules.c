#include "feature/image/rules.h"

#include "base/digest.h"
#include "base/path.h"
#include "os/platform.h"
#include "rules/rules.h"

#include <unistd.h>

/* The number is the version of what the volumes hold. */
#define VOLUME_PREFIX "flemma-sandbox-v1-"

bool policy_uses_image(const struct policy *policy) {
  return policy_is(policy, KEY_ROOT, "image") || policy_is(policy, KEY_BACKEND, "podman");
}

bool policy_runs_gvisor(const struct policy *policy) {
  return strstr(path_name(policy_string(policy, KEY_PODMAN_RUNTIME)), "runsc");
}

bool container_has_own_kernel(const struct policy *policy) {
  return !platform_is_linux() || policy_runs_gvisor(policy);
}

const char *plan_enter(const struct plan *plan) {
  return plan->image ? INSIDE_ENTER : walk_path(plan->host, plan->host->enter).node->path;
}

const char *plan_shell(const struct plan *plan) {
  const char *own = host_variable(plan->host, "SHELL");
  return plan->image && policy_flag(plan->policy, KEY_ENABLED) ? "bash" : own ? own : "/bin/sh";
}

const char *agent_volume(struct arena *arena, const char *agent, const char *purpose) {
  return text_format(arena, VOLUME_PREFIX "%s-%s", agent, purpose);
}

bool variable_suits_image(const char *name) {
  return text_index(WORDS("TERM", "COLORTERM", "NO_COLOR", "TZ", "USER", "LOGNAME", "GIT_AUTHOR_NAME",
                          "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
                    name) >= 0;
}

static void add_private(struct plan *plan, const struct node *node, const char *reason, const char *volume) {
  struct rule rule = rule_from(plan, KEY_ROOT, RULE_GRANT, ACCESS_PRIVATE, reason);
  rule.node = node;
  rule.volume = volume;
  plan_add(plan, rule);
}

/* Linux programs in it would ruin it for the host, and the host's cannot run inside. */
static void add_python_twin(struct plan *plan) {
  const struct node *own = walk_from(plan->host, plan->workspace, ".venv").node;
  if (!platform_is_linux() && own->kind == NODE_DIRECTORY && !node_contains(own, plan->workspace) &&
      plan_lists_writable(plan, own)) {
    add_private(plan, own, "a Linux twin of the host's .venv",
                text_format(plan->arena, VOLUME_PREFIX "venv.%s", digest(plan->arena, own->path, 16)));
  }
}

/* A command that could write these could change the image, or have the next container mount anything. */
static void guard_engine(struct plan *plan) {
  struct host *host = plan->host;
  const char *runtime = host_path_variable(host, "XDG_RUNTIME_DIR");
  const char *temporary = host_path_variable(host, "TMPDIR");
  const char *instead = temporary ? temporary : "/tmp"; /* of a runtime directory */
  const struct {
    const char *path; /* may be NULL */
    bool create;
  } places[] = {
      {path_join(plan->arena, host_base(host, BASE_CONFIG), "containers"), true},
      {path_join(plan->arena, host_base(host, BASE_DATA), "containers"), true},
      {path_join(plan->arena, host_base(host, BASE_CACHE), "containers"), true},
      {runtime ? NULL : text_format(plan->arena, "%s/podman-run-%u", instead, geteuid()), true},
      {runtime ? NULL : text_format(plan->arena, "%s/containers-user-%u", instead, geteuid()), true},
      {runtime},
      {host_path_variable(host, "CONTAINERS_CONF")},
      {host_path_variable(host, "CONTAINERS_CONF_OVERRIDE")},
      {host_path_variable(host, "CONTAINERS_STORAGE_CONF")},
  };
  struct rule rule = rule_from(plan, KEY_ROOT, RULE_FIRM, ACCESS_HIDDEN, "podman's own settings and storage");
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    if (places[i].path) {
      struct walk walk = walk_path(host, places[i].path);
      rule.create = places[i].create;
      plan_protect(plan, rule, &walk);
    }
  }
}

void add_container_rules(struct plan *plan) {
  struct host *host = plan->host;
  if (!plan->image) {
    return;
  }
  list_push(plan->arena, &plan->variables, text_format(plan->arena, "HOME=%s", plan->home->path));
  if (host->agent) {
    add_private(plan, walk_path(host, INSIDE_STATE).node, "the agent's state",
                agent_volume(plan->arena, host->agent, "state"));
  }
  if (host->executable_tmp) {
    list_push(plan->arena, &plan->variables, "TMPDIR=" INSIDE_TMP);
  }
  if (policy_value(plan->policy, KEY_MODULES)->count > 0) {
    plan_notice(plan, true, "sandbox.modules has no effect in a container, which has none of the host's programs");
  }
  add_python_twin(plan);
  guard_engine(plan);
}
