/* Claude Code saves the user's answers in a project's .claude/settings.local.json. A new one is set aside, since an
 * unconfined run would obey it. Later confined runs in that project get those by a flag. */
#pragma once

#include "feature/agent/config/generated.h"

/* Tells the host which file that is, and where to list the versions that are set aside. */
void local_settings_admit(struct host *host, const struct admission *admission);
/* The words for the agent's command line; none if nothing has been set aside in this project. */
struct strings local_settings_flag(struct host *host, const struct admission *admission);
/* Every project's, since runs in others may be using theirs. */
void local_settings_add(struct agent_config *self);
/* Holds those lists. */
const char *local_settings_directory(struct host *host, const struct admission *admission);
