/* What the approval preset and the Plan say of one tool call, before it runs. */
#pragma once

#include "request/request.h"

/* `given` is { tool, capabilities, builtin, command, path, directory }. The answer has:
 *   risk       the label
 *   forbidden  { kind, target, rule, text } when the policy forbids its command or what it declares; nobody can approve
 * it refused    the same when the preset refuses it; the user can approve it permit     when the preset lets it
 * through: "always", "confined" or "read-only" */
const struct value *gate_judge(struct request *request, const struct value *given, struct failure *why);
