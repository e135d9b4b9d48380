/* git supplies the ignore rules and the diff. It runs in a repository of ours that holds no config or attribute from
 * the project or the stage, so neither can make it run anything. */
#pragma once

#include "feature/stage/changes.h"

struct line_count {
  long added, removed; /* -1 when they were not counted */
  bool binary;
};

/* By the real project's rules, so that a command cannot fold its work away. Without git, nothing is ignored. */
void git_mark_ignored(struct stage *stage, struct changes *changes);
/* One count for each row. */
struct line_count *git_count_lines(struct stage *stage, const struct rows *rows);
/* A patch of the selected files and links, outside git directories. */
bool git_diff(struct stage *stage, const struct changes *changes, struct buffer *patch, struct failure *why);
