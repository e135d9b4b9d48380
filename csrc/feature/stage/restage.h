/* Keeping what a discard or an edit takes off the stage, and staging it again. In such a journal, a step's old version
 * is the baseline's, its new one is what was staged, and the directories above are partial steps. */
#pragma once

#include "feature/stage/changes.h"
#include "feature/stage/journal.h"

/* Call it before the selected changes go. `replacement`, unless NULL, is the file that takes the place of the one. */
bool restage_keep(const struct changes *changes, enum action_kind kind, const struct spot *replacement,
                  struct failure *why);
/* It can be repeated if it is interrupted. */
bool restage_undo(struct stage *stage, struct undoing *undoing, struct failure *why);
