/* The contents of files, one after another in a file that only grows. Each is a list of pieces: bytes of its own, and
 * ranges of an earlier content, its base. So an edit costs about what it changed. Failures leave their cause in errno.
 */
#pragma once

#include "feature/history/kept.h"

struct pack {
  struct arena *arena;
  int fd;
  uint64_t written;      /* the length of the file */
  struct buffer pending; /* what is to follow that */
  bool source_failed;    /* the last failure was in reading what was to be added */
};

/* Gives bytes as read(2) does. */
struct source {
  ssize_t (*read)(void *context, void *bytes, size_t size);
  void *context;
};

typedef bool (*take_bytes)(void *context, const void *bytes, size_t length);

static inline uint64_t pack_size(const struct pack *pack) {
  return pack->written + pack->pending.length;
}
/* Adds up to `kept->size` bytes, and sets its size and content. They are the base's if the bytes are the same. The base
 * has no content, or one that has been flushed. */
bool pack_add(struct pack *pack, struct source source, const struct kept *base, struct kept *kept);
bool pack_flush(struct pack *pack);
/* Drops everything from there on. */
bool pack_truncate(struct pack *pack, uint64_t size);

bool pack_stream(const struct pack *pack, const struct kept *kept, take_bytes take, void *context);
/* Adds it to the buffer. */
bool pack_read(const struct pack *pack, const struct kept *kept, struct buffer *contents);
/* Whether two contents have the same bytes. One that cannot be read equals no other. */
bool pack_equal(const struct pack *pack, const struct kept *a, const struct kept *b);

/* The content that this one builds on, or 0. */
bool pack_base(const struct pack *pack, uint64_t content, uint64_t *base);
/* Copies a content to another pack. `base` is the place there of its base; with 0 it is written out whole. */
bool pack_carry(const struct pack *from, const struct kept *kept, struct pack *to, uint64_t base, uint64_t *content);
