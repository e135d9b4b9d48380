#pragma once

#include "review/review.h"

struct line_count {
  long added, removed; /* -1 when they were not counted */
  bool binary;
};

/* One count for each difference. */
struct line_count *review_count_lines(const struct review *review, const struct differences *differences);
