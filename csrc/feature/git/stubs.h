/* A throwaway copy of .husky/_, which husky writes anew with each `npm install` and fails if it cannot. */
#pragma once

#include "base/text.h"

struct stubs_copy {
  const char *path, *folder;
  unsigned long long real_stamp, own_stamp; /* of the two directories when the copy was made */
};

/* Makes the copy like the real directory, unless it is. Fails for one that holds more than a few small files. */
bool stubs_refresh(struct arena *scratch, struct stubs_copy *stubs);
/* Whether a command has left anything else there. */
bool stubs_differ(struct arena *scratch, const struct stubs_copy *stubs);
