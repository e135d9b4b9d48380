/* Leading clients to the proxy. */
#pragma once

#include "backend/setup.h"

bool clients_prepare(struct setup *setup, struct failure *why);
/* The variables that nothing may override, where the proxy holds secrets for its clients. */
void clients_pin_variables(const struct plan *plan, unsigned port, struct strings *variables);
/* The host's files that this reads. */
void clients_list_inputs(const struct plan *plan, struct strings *paths);
