/* Entries of rw_paths that would open home without naming it: the working directory, a chat's, or a variable. */
#pragma once

#include "rules/entries.h"

/* The places without those, each of which gets a warning. */
struct places intended_places(struct plan *plan, const struct places *places);
/* Whether this directory would be left out if it were the workspace. */
bool is_too_broad(const struct plan *plan, const struct walk *directory);
/* A home that lies in /tmp is not opened along with it: whether that keeps the node out of this writable root. */
bool is_kept_from(const struct plan *plan, const struct node *root, const struct node *node);
/* Adds the rule for that. After the hidden paths and the rest of the layout. */
void close_enclosed_home(struct plan *plan);
