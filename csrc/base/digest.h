/* SHA-256, for names and for contents alike. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

/* Of the text, as `digits` hexadecimal digits (at most 64). */
const char *digest(struct arena *arena, const char *text, size_t digits);

/* Of bytes that come in pieces. */
struct sha256 {
  uint32_t state[8];
  uint64_t length;
  unsigned char block[64];
};
struct sha256 sha256_start(void);
void sha256_add(struct sha256 *self, const void *bytes, size_t length);
/* Returns the first 64 bits; `state` has them all. */
uint64_t sha256_finish(struct sha256 *self);
