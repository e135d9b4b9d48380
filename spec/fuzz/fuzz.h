/* What the fuzz targets share. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void fuzz_exhausted(struct arena *arena) {
  (void)arena;
  abort();
}

/* An arena that counts memory out of all proportion to the input as a finding. */
static inline struct arena fuzz_arena(size_t size) {
  return (struct arena){.exhausted = fuzz_exhausted, .limit = (size + 64) * 32768};
}

static inline void require(bool holds) {
  if (!holds) {
    abort();
  }
}
