/* A Plan whose root is a container's image. Nothing of the host is there but what the Plan grants. */
#pragma once

#include "plan/plan.h"

/* Our own files have one place inside, away from home: podman would make each directory on the way root's. */
#define INSIDE "/flemma-sandbox"
#define INSIDE_ENTER INSIDE "/flemma-sandbox-enter"
#define INSIDE_SHIMS INSIDE "/shims"
#define INSIDE_STATE INSIDE "/state"
#define INSIDE_TMP INSIDE "/tmp"

/* What podman says of the image. It is asked only for a launch; see backend/podman/image.h. */
struct image {
  const char *id;
  struct strings variables; /* NAME=value */
};

bool policy_uses_image(const struct policy *policy);
bool policy_runs_gvisor(const struct policy *policy);
/* gVisor's, or a virtual machine's: it has none of the host's sockets, and may have no Landlock. */
bool container_has_own_kernel(const struct policy *policy);
/* Whether it is the rule of the image itself, so that no mount covers the path that it decides. */
static inline bool rule_is_image(const struct plan *plan, const struct rule *rule) {
  return plan->image && !rule->node->parent;
}
/* enter's path, as the sandbox sees it. */
const char *plan_enter(const struct plan *plan);
/* The user's own, unless that could be missing from the image. */
const char *plan_shell(const struct plan *plan);
/* The named volumes of an agent. `purpose` is "state" or "home". */
const char *agent_volume(struct arena *arena, const char *agent, const char *purpose);
/* Whether a variable of the host's means the same in an image. */
bool variable_suits_image(const char *name);
