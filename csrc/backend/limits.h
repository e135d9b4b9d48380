/* Which mechanism holds each of policy.limits here: a cgroup where one is delegated, else an rlimit. */
#pragma once

#include "plan/plan.h"

struct cgroup_site {
  const char *parent; /* where we may make a cgroup with the controller; NULL when nowhere */
  const char *own;    /* the one that we are in */
  bool unified;       /* version 2 */
};

struct cgroup_site limit_cgroup(const struct plan *plan, enum key_id key);
/* One that we make, or that podman does. */
bool limit_has_cgroup(const struct plan *plan, enum key_id key);
const char *limit_mechanism(const struct plan *plan, enum key_id key);
/* For CAN_LIMIT_RESOURCES, in a user namespace of the sandbox's own and without one. */
const char *limit_loss_apart(const struct plan *plan, enum key_id key);
const char *limit_loss_shared(const struct plan *plan, enum key_id key);
/* enter's options for the limits that no cgroup holds. */
void limit_options(const struct plan *plan, bool own_user_namespace, struct strings *options);
