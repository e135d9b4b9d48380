/* A git directory that was set apart with --separate-git-dir, or moved and linked, does not name its worktree. */
#pragma once

#include "host/walk.h"

/* Whether it belongs to the worktree that holds `dot_git` all the same, by signs that no command there can forge. */
bool git_directory_knows(struct host *host, const struct node *own, const struct node *dot_git);
