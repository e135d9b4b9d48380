/* Changing a config file by git's rules: whoever has created NAME.lock may. Failures leave their cause in errno. */
#pragma once

#include "tree/tree.h"

enum { LARGEST_CONFIG = 1 << 20 };

/* Gives it the text `after`, if it still holds `before`. Fails with ESTALE if it does not, and with EEXIST if somebody
 * has the lock. With `in_place` it stays the same file if that can be done without any reader seeing half of each. */
bool lockfile_replace(struct arena *arena, struct spot file, const struct buffer *before, const char *after,
                      bool in_place);
/* Makes a file where there is none, whole or not at all. */
bool spot_create(struct spot file, const char *bytes, size_t length, unsigned mode);

static inline bool buffers_equal(const struct buffer *a, const struct buffer *b) {
  return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}
