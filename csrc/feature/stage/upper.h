/* Editing the upper layer while no overlay is mounted. Failures leave their cause in errno. */
#pragma once

#include "feature/stage/stage.h"

/* Makes the staged view follow the real project at a path, and leaves the rest of the view as it is. A staged
 * directory with a real one beneath it keeps its entries. With `revive`, deleted directories above come back. */
bool upper_release(struct stage *stage, const char *path, bool revive);
/* Removes the directories at and above a path that add nothing to the view. */
void upper_prune(struct stage *stage, const char *path);
/* Stages a version, with its content from `source`. Without `replace`, a path that is staged already is left. */
bool upper_put(struct stage *stage, const char *path, const struct version *version, struct spot source, bool replace);
/* Releases what was only touched, where the real file has moved on since. */
bool upper_refresh(struct stage *stage, struct failure *why);
/* Whether the view has lost the real file at a path, or has something of another form there. */
bool upper_shadows(struct stage *stage, const char *path);
