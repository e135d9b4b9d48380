/* Reading git's config files, whose syntax is in git-config(1). */
#pragma once

#include "host/walk.h"

/* Where a section's header stands in the text. */
struct git_header {
  const char *name;
  size_t start, end;
};

/* The fields describe the item last read. */
struct git_reader {
  const char *text;
  size_t start, at;          /* where it begins and ends */
  struct buffer name, value; /* as `git config --list` shows them */
  bool bare;                 /* it has no value, which means true */
  const char *header;        /* of its section, as written */
  size_t section_length;
  LIST(struct git_header) headers; /* all so far */
};

enum git_item { GIT_END, GIT_SETTING, GIT_MALFORMED /* up to the end of its line */ };

struct git_reader git_reader_start(struct arena *arena, const char *text);
enum git_item git_reader_next(struct git_reader *self);

/* The few settings that say where else git will look. */
struct git_config {
  struct strings hooks;      /* each core.hooksPath */
  struct strings includes;   /* each include.path and includeIf.*.path, whatever its condition */
  struct strings submodules; /* each submodule.*.path, in .gitmodules */
  const char *worktree;      /* core.worktree */
};

struct git_config git_config_parse(struct arena *arena, const char *text);
/* A file that cannot be read has no settings, for git as for us. */
struct git_config git_config_read(struct arena *arena, const struct node *file);
