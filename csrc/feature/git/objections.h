/* Whether a change may reach a config that the user already relies on. The allow-list in host/git_judge.c says which
 * settings run nothing; this adds what only a change can do wrong. */
#pragma once

#include "feature/git/merge.h"

struct hearing {
  const struct setting_place *place;
  const struct document *copy;
  const struct document *real; /* with the changes so far */
};

/* Git takes the name of a remote that does not exist for a path, so a remote comes before and goes after its uses. */
enum turn { TURN_NEW_ADDRESSES, TURN_OTHERS, TURN_REMOVED_ADDRESSES, TURN_COUNT };

enum turn turn_of(const struct change *change);
enum objection objection_to(const struct hearing *hearing, const struct change *change);
/* Whether a branch or a remote may have that section. */
bool section_is_plain(struct arena *arena, const char *section);
/* Whether it is that of origin, which git falls back on, or of a remote which a branch names. */
bool section_is_in_use(const struct document *document, const char *section);
