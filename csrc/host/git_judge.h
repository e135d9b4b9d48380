/* Which lines of git's own files could make it run something. */
#pragma once

#include "base/text.h"

struct judgement {
  struct buffer kept;     /* the text without those */
  struct strings removed; /* their names; none when the text can stay as it is */
};

/* Whether a setting is on the allow-list. The name is as `git config --list` shows it, and the value is NULL for a bare
 * key. `directory` holds the file. */
bool git_is_harmless(struct arena *arena, const char *name, const char *value, const char *directory,
                     const char *workspace);
bool git_name_matches(const char *const *patterns, const char *name);
/* Keeps the settings that are on the allow-list or in `earlier`, and brings back those that the rest had replaced. */
struct judgement git_judge_config(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                  const char *directory, const char *workspace);
/* Keeps the lines that are in `earlier` or run nothing, in the file `name` of an unfinished rebase or cherry-pick. */
struct judgement git_judge_unfinished(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                      const char *name);
/* Where a path in one of git's files leads, if no link is on the way; else NULL. */
const char *git_plain_path(struct arena *arena, const char *directory, const char *written);
