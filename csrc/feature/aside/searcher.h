/* What the walk of search.c asks of repositories.c. */
#pragma once

#include "feature/aside/repositories.h"

struct searcher {
  struct baseline *baseline;
  struct arena *scratch;
  enum search when;
};

/* One that is `newly_named` by a .git or a commondir may have been made long ago, where no search goes. */
void add_repository(struct searcher *self, const char *path, bool newly_named);
void add_dot_git(struct searcher *self, const char *path);
/* Those that can be found with no walk. */
void add_unbudgeted(struct searcher *self);
/* The file system decides whether case matters. */
bool may_be_head(struct spot spot);
