/* The network's part in `why` and in status. */
#pragma once

#include "plan/plan.h"
#include "policy/net_rule.h"

/* { target, reachable, mode, rule, layer, text }. It looks no name up. */
const struct value *network_explain(const struct plan *plan, const struct destination *to);
/* { mode, asked, ask, ports, publish, mail_stubs, answers } */
const struct value *network_status(const struct plan *plan);
/* What this mode prevents, or NULL. */
const char *network_protection(const struct plan *plan);
/* What remains possible in this mode, or NULL. */
const char *network_risk(const struct plan *plan);
