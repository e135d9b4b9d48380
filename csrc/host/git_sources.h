/* A sandbox shows the repositories that the workspace's remotes and alternates name. One that a command has named stays
 * in git's files, but is marked in our state, so that no later launch takes it for the user's word. */
#pragma once

#include "host/walk.h"

/* Marks the sources on this machine that `now` has and `earlier` has not. Both are versions of a config file or, with
 * `alternates`, of objects/info/alternates. Returns false, with errno set, if that fails. */
bool git_sources_mark(struct arena *arena, const struct host *host, const char *git_directory, bool alternates,
                      const char *earlier, const char *now);
/* The address is as the file spells it. */
bool git_source_is_marked(struct host *host, const struct node *git_directory, const char *address);
