/* Changes that are known to be the user's, for the checks of the launches that are running: what the editor has
 * saved, and what has been restored. No command can write these notes. */
#pragma once

#include "host/host.h"

enum { USER_CHANGE_FORMAT = 1 };

/* Folders of the state directory: the baselines of running launches, and the notes. */
#define USER_CHANGES_FOLDER "vouched"

/* Whether any launch is running; with a path, one that may be watching it. No other file's text is copied. */
bool user_changes_matter(struct host *host, const char *path);
/* `text` is what the file was given; NULL stands for whatever is at the path now, be it a link or a tree. */
void user_change_record(struct host *host, const char *path, const char *text);
/* For a name that has got a mount in the one launch that is running, so that any later change is the user's too. */
void user_change_mended(struct host *host, const char *path);
