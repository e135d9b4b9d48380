/* Leaving secrets out of the copies of a user's settings. */
#pragma once

#include "feature/agent/config/generated.h"

/* Whether the text has NAME = value, where NAME is a variable that the policy removes. */
bool assigns_secret(const struct plan *plan, const char *text);
/* Whether settings_without_secrets could find anything in the document that this text is. */
bool may_hold_secret(const struct plan *plan, const char *text);
/* Without each setting that is named like such a variable, and without MCP servers' credentials under any name. With
 * `in_strings`, also without each setting whose value assigns one. */
struct value *settings_without_secrets(struct agent_config *self, const struct value *settings, bool in_strings);
