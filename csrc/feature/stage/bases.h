/* Copies of the real files that staged ones started from. A copy that is missing or damaged only leaves a conflict, so
 * nothing here fails. */
#pragma once

#include "feature/stage/stage.h"
#include "host/git_index.h"

enum { LARGEST_MERGED = 4 << 20 };

/* Keeps one for each record whose real file is still as recorded, and removes the rest. */
void bases_update(struct stage *stage);
/* Where the copy of a version is, if there is one. */
struct spot base_spot(const struct stage *stage, const struct version *version);
/* Takes the copy of a version back from elsewhere. */
void base_restore(const struct stage *stage, const struct version *version, struct spot source);
bool base_read(const struct stage *stage, const struct version *version, struct buffer *contents);

/* git rewrites its index even to look at it, so two of those are compared by their meaning. */
bool indexes_alike(struct arena *arena, struct spot a, struct spot b);
/* Before a run, for the workspace's own index. */
void bases_keep_index(struct stage *stage);
/* Whether this is that index, and means what it did before the run. */
bool index_is_as_kept(struct stage *stage, const char *path, struct spot real);
