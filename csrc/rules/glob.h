/* Matching many patterns in one bounded walk. */
#pragma once

#include "plan/plan.h"

struct pattern {
  const struct node *base; /* what precedes the first wildcard */
  struct strings names;    /* the rest; "**" stands for any number of directories */
  struct strings matches;  /* filled in by glob_match */
  const char *entry;       /* as it was written; NULL for one of ours */
  bool protective;         /* also match a directory of ours that cannot be listed, since it may hold a match */
  const char *miscased;    /* a path that it would match but for case */
};

struct patterns {
  struct pattern *items;
  size_t count, capacity;
};

/* Splits an entry at its first wildcard, and expands what precedes it. An entry with none has no names.
 * Returns false when it stands for nothing. */
bool glob_parse(struct host *host, const char *entry, struct pattern *pattern, struct walk *to_base,
                struct failure *why);
/* Fails rather than return part of the matches, and for a protecting pattern that misses only by its case. */
bool glob_match(struct host *host, struct patterns *patterns, struct failure *why);
/* The rule of the glob that would hide this path, were it there; or NULL. It looks at no file. */
const struct rule *glob_hiding(struct arena *arena, const struct plan *plan, const char *path);
