/* Which lines of git's own files could make it run something. */
#pragma once

#include "base/text.h"

struct judgement {
  struct buffer kept;     /* the text without those */
  struct strings removed; /* their names; none when the text can stay as it is */
  bool unseen;            /* one of those names a repository that is out of sight */
};

/* Whether a directory of objects is there, and out of the command's sight. */
struct git_sight {
  bool (*is_unseen)(const void *context, struct arena *scratch, const char *path);
  const void *context;
};

/* Whether a setting is on the allow-list. The name is as `git config --list` shows it, and the value is NULL for a bare
 * key. `directory` holds the file. */
bool git_is_harmless(struct arena *arena, const char *name, const char *value, const char *directory,
                     const char *workspace);
bool git_name_matches(const char *const *patterns, const char *name);
/* Keeps the settings that are on the allow-list or in `earlier`, and brings back those that the rest had replaced.
 * `sight` may be NULL. */
struct judgement git_judge_config(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                  const char *directory, const char *workspace, const struct git_sight *sight);
/* Keeps the lines of objects/info/alternates that are in `earlier` or in sight. `directory` holds the objects. */
struct judgement git_judge_alternates(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                      const char *directory, const struct git_sight *sight);
/* Keeps the lines that are in `earlier` or run nothing, in the file `name` of an unfinished rebase or cherry-pick. */
struct judgement git_judge_unfinished(struct arena *arena, const struct buffer *text, const struct buffer *earlier,
                                      const char *name);
/* Where a path in one of git's files leads, if no link is on the way; else NULL. */
const char *git_plain_path(struct arena *arena, const char *directory, const char *written);
