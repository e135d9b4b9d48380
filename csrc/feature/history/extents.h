/* Reading a content of the pack. It is stored as numbers (see kept.h): its base, how many bases lie beneath it, its
 * pieces, and 0. A piece is its length times two and then its bytes; or that plus one, and then where it starts in the
 * base. */
#pragma once

#include "feature/history/pack.h"

struct extent {
  uint64_t start, length; /* in the content */
  uint64_t from;          /* in the pack, or in the base */
  bool in_base;
};

struct extents {
  struct extent *items;
  size_t count, capacity;
};

struct layout {
  uint64_t base, depth;
  struct extents extents;
};

/* The pieces as they are stored. */
bool layout_read(const struct pack *pack, struct arena *arena, uint64_t content, struct layout *layout);
/* The same with every range of a base traced to the pack. */
bool layout_resolve(const struct pack *pack, struct arena *arena, const struct kept *kept, struct layout *layout);
/* A range of a content that has been resolved. */
bool extents_read(const struct pack *pack, const struct extents *extents, uint64_t start, void *bytes, size_t length);
bool pack_read_at(const struct pack *pack, uint64_t at, void *bytes, size_t length);
