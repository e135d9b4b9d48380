#include "feature/image/rules.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/image/doctor.h"
#include "feature/image/podman/container.h"
#include "feature/image/podman/image.h"
#include "os/platform.h"
#include "plan/feature.h"
#include "rules/rules.h"

#include <unistd.h>

bool policy_runs_gvisor(const struct policy *policy) {
  return strstr(path_name(policy_string(policy, KEY_PODMAN_RUNTIME)), "runsc");
}

static void choose_root(struct plan *plan) {
  static const char *const variables[] = {"TERM",
                                          "COLORTERM",
                                          "NO_COLOR",
                                          "TZ",
                                          "USER",
                                          "LOGNAME",
                                          "GIT_AUTHOR_NAME",
                                          "GIT_AUTHOR_EMAIL",
                                          "GIT_COMMITTER_NAME",
                                          "GIT_COMMITTER_EMAIL",
                                          NULL};
  const char *agent = plan->host->agent;
  if (policy_uses_image(plan->policy)) {
    plan->root = (struct root){.foreign = true,
                               .own_kernel = !platform_is_linux() || policy_runs_gvisor(plan->policy),
                               .variables = variables,
                               .home_volume = agent ? agent_volume(plan->arena, agent, "home") : NULL,
                               .engine = &podman_engine};
  }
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

static bool add_rules(struct plan *plan, struct failure *why) {
  struct host *host = plan->host;
  (void)why;
  if (!plan->root.foreign) {
    return true;
  }
  plan->relies_on[KEY_PODMAN_EXTRA_ARGS] = policy_value(plan->policy, KEY_PODMAN_EXTRA_ARGS)->count > 0;
  plan->root.opened_by = plan->relies_on[KEY_PODMAN_EXTRA_ARGS] ? schema_short_name(KEY_PODMAN_EXTRA_ARGS) : NULL;
  list_push(plan->arena, &plan->variables, text_format(plan->arena, "HOME=%s", plan->home->path));
  if (host->agent) {
    add_private(plan, walk_path(host, OWN_STATE).node, "the agent's state",
                agent_volume(plan->arena, host->agent, "state"));
  }
  if (host->executable_tmp) {
    list_push(plan->arena, &plan->variables, "TMPDIR=" OWN_TMP);
  }
  if (policy_value(plan->policy, KEY_MODULES)->count > 0) {
    plan_notice(plan, true, "sandbox.modules has no effect in a container, which has none of the host's programs");
  }
  add_python_twin(plan);
  guard_engine(plan);
  return true;
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  (void)risks;
  value_set_string(plan->arena, status, "image", plan->root.foreign ? image_name(plan, &(struct failure){0}) : NULL);
}

const struct feature image_feature = {.choose_root = choose_root,
                                      .add_rules = add_rules,
                                      .backend = &podman_backend,
                                      .describe = describe,
                                      .check = check_container};
