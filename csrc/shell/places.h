/* Follows a script's working directory and variables far enough to tell which paths its words name.
 * Nothing here looks at the file system. */
#pragma once

#include "shell/risk.h"

enum { REMEMBERED_VARIABLES = 32 };

struct variable {
  const char *name;
  const char *value; /* NULL when it cannot be told */
};

struct places {
  struct arena *arena;
  const struct surroundings *surroundings;
  const char **directories; /* by subshell; NULL for one that is where its parent is */
  struct variable variables[REMEMBERED_VARIABLES];
  size_t assigned;
};

struct places places_new(struct arena *arena, const struct script *script, const struct surroundings *surroundings);
/* Takes in the command's assignments and its change of directory. */
void places_follow(struct places *places, const struct command *command);
/* What would be lost with the tree that the word names, such as "the workspace"; NULL for an everyday one. */
const char *places_treasure(const struct places *places, const struct command *command, const struct word *word);
bool is_disk(const char *path);
/* Whether writing to it leaves nothing behind. */
bool is_sink(const char *path);
