/* An agent's state is a directory of ours, or in a container two named volumes. */
#include "feature/agent/agent.h"

#include "feature/agent/config/local.h"
#include "rules/build.h"

bool agent_has_volume(const struct plan *plan, const struct admission *admission) {
  struct strings volumes = {0};
  return admission->in_image && plan->root.foreign &&
         plan->root.engine->list_volumes(plan, &volumes, &(struct failure){0}) &&
         strings_contain(&volumes, agent_volume(plan->arena, admission->agent.name, "state"));
}

bool agent_reset(struct host *host, const struct policy *policy, const struct admission *admission,
                 struct failure *why) {
  words_each(path, WORDS(agent_record(host, admission), local_settings_directory(host, admission))) {
    if (!tree_remove(*path)) {
      return fail_errno(why, "cannot remove %s", *path);
    }
  }
  if (!admission->in_image) {
    return tree_remove(admission->state) || fail_errno(why, "cannot remove %s", admission->state);
  }
  /* Away from Linux an agent runs in a container without the settings saying so. */
  struct layers layers = {0};
  struct layer *container = layer_new(host->arena, "the agent's container", false);
  list_each(layer, &policy->layers) {
    list_push(host->arena, &layers, *layer);
  }
  list_push(host->arena, &layers, container);
  const struct plan *plan =
      layer_assign(host->arena, container, schema[KEY_ROOT].name, value_string(host->arena, "image"), NULL, why)
          ? plan_build(host, policy_merge(host->arena, &layers), why)
          : NULL;
  struct strings volumes = {0};
  bool removed = plan && (plan->root.foreign || fail(why, "no container can be run here")) &&
                 plan->root.engine->list_volumes(plan, &volumes, why);
  words_each(purpose, WORDS("state", "home")) {
    const char *volume = agent_volume(host->arena, admission->agent.name, *purpose);
    removed = removed && (!strings_contain(&volumes, volume) || plan->root.engine->remove_volume(plan, volume, why));
  }
  return removed;
}
