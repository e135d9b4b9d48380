/* The syntax of a path entry: a URN or ~ at the start, and $VAR, ${VAR} and ${VAR:-default} anywhere.
 * $$ is a dollar sign. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

enum urn { URN_CWD, URN_BUFFER, URN_GIT, URN_COUNT };

extern const char *const urn_names[URN_COUNT];

/* What the parts stand for. Each returns NULL where there is nothing. */
struct entry_source {
  void *context;
  const char *(*variable)(void *context, const char *name);
  const char *(*home)(void *context, const char *user); /* "" for the current user */
  const char *(*urn)(void *context, enum urn urn);
  bool allows_empty; /* for text that is no path: "${VAR:-}" may stand for nothing */
};

bool entry_check(struct arena *arena, const char *entry, struct failure *why);
/* NULL when a part stands for nothing: such an entry is dropped whole, so that "$UNSET/" never means "/". */
const char *entry_expand(struct arena *arena, const char *entry, const struct entry_source *source,
                         struct failure *why);
/* The names of the variables in an entry, with those in its defaults. */
struct strings entry_variables(struct arena *arena, const char *entry);
/* The entry that stands for exactly this absolute path. */
const char *entry_literal(struct arena *arena, const char *path);
