/* SHA-256, for names and for contents alike; and the names that git gives to contents. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* Of the text, as `digits` hexadecimal digits (at most 64). */
const char *digest(struct arena *arena, const char *text, size_t digits);

/* Of bytes that come in pieces. */
struct sha256 {
  uint32_t state[8];
  uint64_t length;
  unsigned char block[64];
  bool is_sha1; /* which pads alike; only for is_git_blob */
};
struct sha256 sha256_start(void);
void sha256_add(struct sha256 *self, const void *bytes, size_t length);
/* Returns the first 64 bits; `state` has them all. */
uint64_t sha256_finish(struct sha256 *self);

/* Whether git names these contents so, by SHA-256 or by SHA-1 and zeros. */
bool is_git_blob(const unsigned char object[32], const char *bytes, size_t length);
