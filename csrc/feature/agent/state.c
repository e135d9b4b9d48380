/* An agent's state is a directory of ours, or in a container two named volumes. */
#include "feature/agent/agent.h"

#include "feature/image/podman/client.h"
#include "feature/image/rules.h"

bool agent_has_volume(const struct plan *plan, const struct admission *admission) {
  const char *volume = agent_volume(plan->arena, admission->agent.name, "state");
  return admission->in_image && podman_ask(plan, WORDS("volume", "exists", volume), &(struct failure){0});
}

bool agent_reset(struct host *host, const struct policy *policy, const struct admission *admission,
                 struct failure *why) {
  if (!admission->in_image) {
    return tree_remove(admission->state) || fail_errno(why, "cannot remove %s", admission->state);
  }
  const struct plan *plan = plan_build(host, policy, why);
  const char *present = plan ? podman_ask(plan, WORDS("volume", "ls", "--quiet"), why) : NULL;
  struct strings volumes = text_split(host->arena, present ? present : "", '\n');
  words_each(purpose, WORDS("state", "home")) {
    const char *volume = agent_volume(host->arena, admission->agent.name, *purpose);
    if (strings_contain(&volumes, volume) && !podman_ask(plan, WORDS("volume", "rm", volume), why)) {
      return false;
    }
  }
  return present;
}
