/* Claude Code's .claude.json, which mixes the user's settings with their account, history and caches. */
#pragma once

#include "feature/agent/config/generated.h"

const char *claude_profile_path(struct host *host);
/* The settings in it, with those of the projects around the workspace and of those that `last` has. */
struct value *claude_pick(struct host *host, const struct value *profile, const struct value *last);
bool claude_add_profile(struct agent_config *self, const struct value *settings);
