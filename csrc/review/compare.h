#pragma once

#include "review/review.h"

/* Two files to compare, under a name. */
struct pair {
  const struct difference *difference;
  const char *name;
};

struct pairs {
  struct pair *items;
  size_t count, capacity;
};

/* Appends what `git diff-tree` prints with these options. */
bool review_compare(const struct review *review, const struct pairs *pairs, const char *const *options,
                    struct buffer *output, struct failure *why);

struct line_count {
  long added, removed; /* -1 when they were not counted */
  bool binary;
};

/* One count for each difference. */
struct line_count *review_count_lines(const struct review *review, const struct differences *differences);
