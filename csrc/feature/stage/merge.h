/* A file that has changed on both sides is listed as its merge. The stage keeps the command's own version until a
 * decision needs the merged one, so an edit that is taken back again leaves no trace. */
#pragma once

#include "feature/stage/changes.h"

/* For an item that is a conflict. Sets `merged` and makes `staged` describe that file; or else sets `unmerged`. */
void merge_item(const struct review *review, struct stage *stage, struct item *item);
/* Removes the merged files that no item has. */
void merges_tidy(const struct changes *changes);
/* Stages the merged files of the changes that are selected and not held, with the real ones as their base. */
bool merges_adopt(struct changes *changes, struct failure *why);
