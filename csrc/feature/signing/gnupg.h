/* The user's GnuPG home. Its settings name programs, which a command could have run by asking for a signature. */
#pragma once

#include "plan/plan.h"

/* Guards settings that are links, as into a repository of dotfiles, and shows the public keyring. */
void add_gnupg_rules(struct plan *plan);
/* The home or a file of settings there, if a command could change it; else NULL. */
const char *gnupg_open_path(const struct plan *plan, bool guards_hold);
