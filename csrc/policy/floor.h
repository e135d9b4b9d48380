/* The admin floor, enforced over the merged layers. Whatever has to be compared as a canonical path is left to
 * the Plan, which reads policy_floor for it. */
#pragma once

#include "policy/policy.h"

void floor_enforce(struct arena *arena, struct policy *policy);
/* Whether the admin has restricted anything that a backend of the user's own choosing could undo. */
bool floor_binds_backends(const struct policy *policy);
/* Whether the admin has set the key to something that restricts, which no backend may then lose. */
bool floor_demands(const struct policy *policy, enum key_id key);
/* A port of the host's loopback could lead to a proxy of the user's own, so an admin who restricts the network has
 * to list it. The key is net.ports or net.publish. */
bool floor_restricts_ports(const struct policy *policy, enum key_id key);
