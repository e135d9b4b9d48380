/* `allow --save`: grants as entries of the project's policy file. */
#pragma once

#include "app/invocation.h"
#include "request/grants.h"

struct saved {
  const char *path, *name;
  struct strings added, left_out; /* in words */
  bool trusted;
};

/* Why a grant that counts is nothing for a team to share, or NULL. The Plan is the one without grants. */
const char *objection_to_sharing(const struct plan *bare, const struct grant *grant, const struct grants *all);
/* Adds those that have no objection. */
bool save_grants(const struct invocation *invocation, const struct plan *bare, const struct grants *grants,
                 struct saved *saved, struct failure *why);
int print_saved(const struct invocation *invocation, const struct saved *saved);
