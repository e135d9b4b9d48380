#include "report/status.h"

#include "backend/limits.h"
#include "backend/sockets.h"
#include "base/version.h"
#include "config/files.h"
#include "plan/environment.h"
#include "plan/explain.h"
#include "plan/feature.h"
#include "report/overview.h"
#include "request/project.h"
#include "sandbox/lasting/shape.h"
#include "sandbox/mounts/reach.h"

#include <unistd.h>

static const struct value *describe_settings(struct arena *arena, const struct policy *policy) {
  struct value *settings = value_map(arena);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    struct value *setting = value_map(arena);
    const struct value *value = policy_value(policy, key);
    value_set(arena, setting, "value", value->type == VALUE_OPAQUE ? value_string(arena, "a function") : value);
    value_set_string(arena, setting, "layer", policy->settings[key].layer);
    if (schema[key].type != TYPE_TABLES) { /* other people's tables may hold anything, keys included */
      value_set(arena, settings, schema_short_name(key), setting);
    }
    if (schema[key].type == TYPE_VARIABLES) {
      struct value *names = value_list(arena);
      list_each(variable, value) {
        value_append(arena, names, value_string(arena, variable->key));
      }
      value_set(arena, setting, "value", names);
    }
  }
  return settings;
}

static const struct value *describe_path(struct arena *arena, const struct node *node, const char *access,
                                         const struct rule *rule) {
  struct value *item = value_map(arena);
  value_set_string(arena, item, "path", node->path);
  value_set_string(arena, item, "access", access);
  value_set_string(arena, item, "key", schema_short_name(rule->key));
  value_set_string(arena, item, "reason", rule->reason);
  value_set_string(arena, item, "layer", rule->layer);
  return item;
}

static void describe_plan(struct value *status, const struct plan *plan, const struct backend *backend) {
  struct arena *arena = plan->arena;
  struct value *paths = value_list(arena), *watched = value_list(arena);
  struct value *notices = value_list(arena), *warnings = value_list(arena);
  list_each(region, &plan->regions) {
    if ((region->boundary || (region->node == plan->workspace && region->access == ACCESS_WRITE)) &&
        !rule_has(region->rule, TRAIT_FIXTURE)) {
      const char *access = region_is_staged(plan, region)      ? "staged"
                           : backend_can(backend, CAN_OVERLAY) ? rule_access_name(plan, region->rule, region->access)
                                                               : access_name(region->access);
      value_append(arena, paths, describe_path(arena, region->node, access, region->rule));
    }
  }
  list_each(watch, &plan->watches) {
    const struct value *path = value_string(arena, watch->node->path);
    if (!value_contains(watched, path)) {
      value_append(arena, watched, path);
    }
  }
  list_each(notice, &plan->notices) {
    value_append(arena, notice->warning ? warnings : notices, value_string(arena, notice->text));
  }
  value_set_string(arena, status, "workspace", plan->workspace->path);
  value_set_string(arena, status, "shell", plan_shell(plan));
  value_set_boolean(arena, status, "staged", plan->stage);
  value_set_string(arena, status, "home", plan->home->path);
  value_set_boolean(arena, status, "network", plan->net.mode != NET_ISOLATED);
  value_set_boolean(arena, status, "allow_privileged", plan->privileged);
  value_set(arena, status, "rw_paths", value_from_strings(arena, plan_collapse(arena, &plan->writable).items));
  value_set(arena, status, "paths", paths);
  value_set(arena, status, "watched", watched);
  value_set(arena, status, "notices", notices);
  value_set(arena, status, "warnings", warnings);
  value_set_string(arena, status, "too_wide", plan_too_wide(plan));
}

static void describe_environment(struct value *status, const struct plan *plan) {
  struct environment environment;
  struct failure why;
  if (environment_build(plan, &environment, &why)) {
    value_set_number(plan->arena, status, "variables_removed", (double)environment.removed.count);
  } else {
    value_append(plan->arena, (struct value *)value_get(status, "warnings"),
                 value_string(plan->arena, text_copy(plan->arena, why.message)));
  }
}

static const struct value *describe_limits(const struct plan *plan) {
  struct value *limits = value_map(plan->arena);
  for (enum key_id key = KEY_LIMIT_MEMORY; key <= KEY_LIMIT_TMP_SIZE; key++) {
    if (plan->relies_on[key]) {
      struct value *limit = value_map(plan->arena);
      value_set(plan->arena, limit, "value", policy_value(plan->policy, key));
      value_set_string(plan->arena, limit, "mechanism", limit_mechanism(plan, key));
      value_set_string(plan->arena, limit, "layer", plan->policy->settings[key].layer);
      value_set(plan->arena, limits, strrchr(schema[key].name, '.') + 1, limit);
    }
  }
  return limits;
}

static void describe_layers(struct value *status, const struct request *request) {
  struct arena *arena = request->host->arena;
  struct value *names = value_list(arena), *places = value_map(arena);
  list_each(layer, &request->policy->layers) {
    value_append(arena, names, value_string(arena, (*layer)->name));
  }
  value_set_string(arena, places, "admin", FLOOR_DIRECTORY "/config.lua");
  value_set_string(arena, places, "user", host_own(request->host, BASE_CONFIG, "config.lua"));
  value_set_string(arena, places, "conf.d", host_own(request->host, BASE_CONFIG, "conf.d"));
  value_set(arena, status, "layers", names);
  value_set(arena, status, "config_files", places);
  value_set_string(arena, status, "profile", policy_string(request->policy, KEY_PROFILE));
}

static void describe_project(struct value *status, struct host *host) {
  struct value *files = value_list(host->arena);
  struct failure why;
  for (size_t i = 0; host->project && i < host->project->files.count; i++) {
    const struct project_file *file = &host->project->files.items[i];
    struct value *item = value_map(host->arena);
    value_set_string(host->arena, item, "path", file->path);
    value_set_string(host->arena, item, "state", project_state_names[file->verdict.state]);
    value_append(host->arena, files, item);
  }
  value_set(host->arena, status, "project_files", files);
  value_set_string(host->arena, status, "project_refusal",
                   project_admit(host, &why) ? NULL : text_copy(host->arena, why.message));
}

static void describe_risks(struct value *status, const struct plan *plan, const struct backend *backend) {
  struct strings risks = {0};
  strings_add(plan->arena, &risks, sockets_risk(plan, backend));
  features_each(feature) {
    if ((*feature)->describe) {
      (*feature)->describe(plan, status, &risks);
    }
  }
  if (plan->privileged && !plan->root.foreign) {
    strings_add(plan->arena, &risks,
                geteuid() == 0 ? "Root keeps its capabilities, and can undo the sandbox with them."
                               : "allow_privileged matters only to root: sudo cannot work inside, whatever it says.");
  }
  if (backend && backend->add_risks) {
    backend->add_risks(plan, &risks);
  }
  value_set(plan->arena, status, "risks", value_from_strings(plan->arena, risks.items));
}

static const char *describe_job_ports(const struct plan *plan, const struct choice *choice, bool shared) {
  if (shared) {
    return plan->net.mode == NET_OPEN ? "later calls reach a job's ports, and so does this machine"
                                      : "later calls reach a job's ports; this machine only once they are published";
  }
  if (!choice->builtin) {
    return "whether later calls reach a job's ports is up to the backend";
  }
  if (plan->root.foreign) {
    return "a job has a container of its own, so later calls do not reach its ports";
  }
  if (!backend_has_mounts(choice->builtin)) {
    return plan->network ? "later calls reach a job's ports; with the network off, no job could open one"
                         : "with the network off no socket works, so a job cannot open a port";
  }
  return plan->net.mode == NET_OPEN ? "later calls reach a job's ports; with the network off, they would not"
                                    : "a job has a network of its own, so later calls do not reach its ports";
}

/* What the backend can do for a sandbox that lasts. */
static const struct value *describe_lasting(const struct plan *plan, const struct selection *selection) {
  struct arena *arena = plan->arena;
  struct value *lasting = value_map(arena);
  bool shared = is_shareable(&(struct sandbox_spec){.selection = *selection});
  bool changeable = mounts_seem_changeable(&selection->choice);
  value_set_boolean(arena, lasting, "shared", shared);
  value_set_string(arena, lasting, "calls",
                   shared ? "share one sandbox, in a chat or under a name"
                          : "each launch a sandbox of their own, and do not see a job's processes");
  value_set_string(arena, lasting, "ports", describe_job_ports(plan, &selection->choice, shared));
  value_set_string(arena, lasting, "grants",
                   shared && changeable ? "take effect at once, in running commands too"
                   : shared ? "of hosts take effect at once; of paths, at the next call and not in a running one"
                            : "take effect at the next call; a running job or agent has to be restarted");
  value_set_string(arena, lasting, "guards",
                   changeable ? "are mended when a protected file is replaced from outside"
                              : "are not mended while a command runs; each call sets them afresh");
  return lasting;
}

struct value *status_report(struct request *request, struct registry *registry, const struct lua_backends *from_lua,
                            const char *wanted, bool in_editor) {
  struct arena *arena = request->host->arena;
  struct value *status = value_map(arena);
  struct failure why;
  bool enabled = policy_flag(request->policy, KEY_ENABLED);
  value_set_string(arena, status, "version", FLEMMA_VERSION);
  value_set_boolean(arena, status, "enabled", enabled);
  value_set(arena, status, "settings", describe_settings(arena, request->policy));
  describe_layers(status, request);
  describe_project(status, request->host);
  value_set_boolean(arena, status, "trusted", request->trusted);
  value_set(arena, status, "difference", value_from_strings(arena, request->difference.items));
  value_set(arena, status, "difference_in_words", value_from_strings(arena, request->in_words.items));

  struct selection selection = {0};
  enum selected selected = request_plan(request, &why)
                               ? registry_select(registry, from_lua, request, wanted, &selection, &why)
                               : SELECTION_FAILED;
  const struct plan *plan = request->plan;
  if (plan) {
    describe_plan(status, plan, selection.choice.builtin);
    describe_environment(status, plan);
    value_set(arena, status, "limits", describe_limits(plan));
    describe_risks(status, plan, selection.choice.builtin);
  }
  if (plan && enabled && selected == SELECTED) {
    value_set(arena, status, "lasting", describe_lasting(plan, &selection));
    if (request->trusted) { /* until then, the Plan lacks the keys that need trust */
      overview_describe(status, plan, &selection);
    }
  }
  bool unconfined = selected == SELECTED_NONE && in_editor && plan_tolerates_no_backend(plan);
  const char *state = !request->trusted      ? "untrusted"
                      : !enabled             ? "off"
                      : selected == SELECTED ? "confined"
                      : unconfined           ? "unconfined"
                                             : "refusing";
  value_set_string(arena, status, "state", state);
  value_set_boolean(arena, status, "available", selected == SELECTED);
  value_set_string(arena, status, "error", selected == SELECTED ? NULL : text_copy(arena, why.message));
  value_set_string(arena, status, "backend", selection.choice.name);
  value_set_string(arena, status, "program", selection.choice.program);
  value_set(arena, status, "passed_over", value_from_strings(arena, selection.passed_over.items));
  value_set(arena, status, "losses", value_from_strings(arena, selection.losses.items));
  return status;
}
