/* Which of the user's files may decide what an agent's sandbox opens, before there is a Plan to ask. */
#pragma once

#include "plan/plan.h"

struct trust {
  struct host *host;
  struct strings writable, secret; /* canonical paths, and patterns of such */
};

/* The policy is the user's, without the agent's layers. */
struct trust trust_new(struct host *host, const struct policy *policy);
bool trust_hides(const struct trust *self, const struct node *node);
/* Where the path leads, unless a command could have had a say in that, or it is hidden. */
const struct node *trusted_node(const struct trust *self, const char *path);
/* "" for any other file. What cannot be read is reported when it is copied. */
const char *trusted_text(const struct trust *self, const char *path);
/* The path that a word of a setting or of a command names; or NULL. */
const char *word_as_path(struct host *host, const char *word);
/* The words of a line for the shell, without their quotes. */
struct strings line_words(struct arena *arena, const char *line);
