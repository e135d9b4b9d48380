/* Files that were meant as config, and would not be read. */
#pragma once

#include "host/walk.h"

/* A backup, a note, or a file that has been switched off. */
bool config_name_is_ignored(struct arena *arena, const char *name);
/* Fails when the way to a directory ends at a link to nothing, or at a file. */
bool config_check_directory(struct host *host, const char *directory, struct failure *why);
/* Fails for a file in or beside the directory whose name is nearly right. `main_file` is the one read, or NULL. */
bool config_check_names(struct host *host, const char *directory, const char *main_file, bool reads_conf_d,
                        struct failure *why);
