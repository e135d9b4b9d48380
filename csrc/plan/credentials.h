/* Which of a Plan's credentials can be had, and whether an open network needs our proxy. */
#pragma once

#include "plan/plan.h"

/* Its command with the program located; or nothing, and why. */
struct strings credential_command(const struct plan *plan, const struct credential *credential, struct failure *why);
/* Without a source it gets no placeholder: programs choose how to log in by which variables are set. */
bool credential_has_source(const struct plan *plan, const struct credential *credential);
bool plan_supplies_credentials(const struct plan *plan);
/* For a credential, for the upstream that the settings name, or to keep an upstream's password outside. */
bool open_network_needs_proxy(const struct plan *plan);
