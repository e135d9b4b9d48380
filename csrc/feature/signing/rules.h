/* What a Plan wants of this feature. */
#pragma once

#include "plan/plan.h"

/* Whether git is to ask the sandbox for its signatures. */
bool plan_signs(const struct plan *plan);
/* Whether policy.ssh_hosts has any. */
bool plan_grants_ssh(const struct plan *plan);
/* Whether $SSH_AUTH_SOCK is to name the filter. */
bool plan_filters_agent(const struct plan *plan);
/* The socket of the user's ssh agent, or NULL. */
const struct node *user_agent(const struct plan *plan);
/* Holds the stand-ins and every sandbox's socket. */
const char *signing_directory(const struct plan *plan);
