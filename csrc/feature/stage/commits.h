/* A staged commit has its own copy of each file, which discarding or editing the staged file does not reach. What a
 * commit holds is read from how the staged index differs from the real one. */
#pragma once

#include "feature/stage/changes.h"

/* Before the selected changes are discarded or edited: remembers those that a commit holds, and says so. */
void commits_note_dropped(const struct changes *changes);
/* Gives a warning to each index that still holds one of those. */
void commits_warn(struct changes *changes);
/* Before an apply: a remark for each commit that goes ahead of files that it holds. */
struct strings commits_ahead(const struct changes *changes);
/* Once nothing is staged, and nothing can come back. */
void commits_forget(const struct stage *stage);
