/* Leading clients to the proxy. */
#pragma once

#include "backend/setup.h"

bool clients_prepare(struct setup *setup, struct failure *why);
/* The host's files that this reads. */
void clients_list_inputs(const struct plan *plan, struct strings *paths);
