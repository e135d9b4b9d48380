#include "feature/history/extents.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum { CHUNK = 65536, LOOK_AHEAD = 512 };

static bool damaged(void) {
  errno = EBADMSG;
  return false;
}

bool pack_read_at(const struct pack *pack, uint64_t at, void *bytes, size_t length) {
  for (size_t done = 0; done < length;) {
    ssize_t count = pread(pack->fd, (char *)bytes + done, length - done, (off_t)(at + done));
    if (count == 0 || (count < 0 && errno != EINTR)) {
      return count == 0 && damaged();
    }
    done += count < 0 ? 0 : (size_t)count;
  }
  return true;
}

struct walker {
  const struct pack *pack;
  uint64_t at, loaded_from, loaded_to;
  unsigned char bytes[LOOK_AHEAD];
};

static bool next_number(struct walker *self, uint64_t *number) {
  if (self->at >= self->pack->written) {
    return damaged();
  }
  if (MIN(self->at + LONGEST_NUMBER, self->pack->written) > self->loaded_to) {
    self->loaded_from = self->at;
    self->loaded_to = MIN(self->at + LOOK_AHEAD, self->pack->written);
    if (!pack_read_at(self->pack, self->at, self->bytes, self->loaded_to - self->at)) {
      return false;
    }
  }
  struct cursor in = cursor_over(self->bytes + (self->at - self->loaded_from), self->loaded_to - self->at);
  *number = number_read(&in);
  self->at = self->loaded_from + (uint64_t)(in.at - self->bytes);
  return !in.bad || damaged();
}

bool layout_read(const struct pack *pack, struct arena *arena, uint64_t content, struct layout *layout) {
  struct walker walker = {.pack = pack, .at = content};
  layout->extents.count = 0;
  if (!next_number(&walker, &layout->base) || !next_number(&walker, &layout->depth)) {
    return false;
  }
  for (uint64_t start = 0, word; next_number(&walker, &word); start += word / 2) {
    struct extent extent = {start, word / 2, walker.at, word & 1};
    if (extent.length == 0) {
      return layout->base < content || damaged(); /* so that tracing ends */
    }
    if (extent.in_base && !next_number(&walker, &extent.from)) {
      return false;
    }
    walker.at += extent.in_base ? 0 : MIN(extent.length, pack->written);
    list_push(arena, &layout->extents, extent);
  }
  return false;
}

/* The one that holds the position, or the end of the list. */
static size_t extent_at(const struct extents *extents, uint64_t position) {
  size_t low = 0, high = extents->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    bool before = extents->items[middle].start + extents->items[middle].length <= position;
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  return low;
}

static bool trace(struct arena *arena, struct extent wanted, const struct extents *base, struct extents *out) {
  for (size_t i = extent_at(base, wanted.from); wanted.length > 0; i++) {
    if (i == base->count) {
      return damaged();
    }
    const struct extent *piece = &base->items[i];
    uint64_t skipped = wanted.from - piece->start, length = MIN(wanted.length, piece->length - skipped);
    list_push(arena, out, (struct extent){wanted.start, length, piece->from + skipped, piece->in_base});
    wanted = (struct extent){wanted.start + length, wanted.length - length, wanted.from + length};
  }
  return true;
}

static bool needs_base(const struct extents *extents) {
  list_each(extent, extents) {
    if (extent->in_base) {
      return true;
    }
  }
  return false;
}

bool layout_resolve(const struct pack *pack, struct arena *arena, const struct kept *kept, struct layout *layout) {
  *layout = (struct layout){0};
  if (kept->content && !layout_read(pack, arena, kept->content, layout)) {
    return false;
  }
  struct layout below = {.base = layout->base};
  struct extents spare = {0};
  while (needs_base(&layout->extents)) {
    if (!(below.base || damaged()) || !layout_read(pack, arena, below.base, &below)) {
      return false;
    }
    struct extents traced = {spare.items, 0, spare.capacity};
    list_each(extent, &layout->extents) {
      if (!extent->in_base) {
        list_push(arena, &traced, *extent);
      } else if (!trace(arena, *extent, &below.extents, &traced)) {
        return false;
      }
    }
    spare = layout->extents;
    layout->extents = traced;
  }
  const struct extent *last = layout->extents.count > 0 ? &layout->extents.items[layout->extents.count - 1] : NULL;
  return (last ? last->start + last->length : 0) == kept->size || damaged();
}

bool extents_read(const struct pack *pack, const struct extents *extents, uint64_t start, void *bytes, size_t length) {
  for (size_t i = extent_at(extents, start), done = 0; done < length; i++) {
    if (i == extents->count) {
      return damaged();
    }
    uint64_t skipped = start + done - extents->items[i].start;
    size_t part = MIN(length - done, extents->items[i].length - skipped);
    if (!pack_read_at(pack, extents->items[i].from + skipped, (char *)bytes + done, part)) {
      return false;
    }
    done += part;
  }
  return true;
}

bool pack_stream(const struct pack *pack, const struct kept *kept, take_bytes take, void *context) {
  cleanup_arena struct arena scratch = arena_scratch(pack->arena);
  struct layout layout;
  char chunk[CHUNK];
  bool going = layout_resolve(pack, &scratch, kept, &layout);
  for (uint64_t at = 0; going && at < kept->size; at += CHUNK) {
    size_t length = MIN(CHUNK, kept->size - at);
    going = extents_read(pack, &layout.extents, at, chunk, length) && take(context, chunk, length);
  }
  return going;
}

static bool add_to_buffer(void *buffer, const void *bytes, size_t length) {
  buffer_append(buffer, bytes, length);
  return true;
}

bool pack_read(const struct pack *pack, const struct kept *kept, struct buffer *contents) {
  return pack_stream(pack, kept, add_to_buffer, contents);
}

struct comparison {
  const struct pack *pack;
  struct layout other;
  uint64_t at;
};

static bool matches_other(void *context, const void *bytes, size_t length) {
  struct comparison *self = context;
  char chunk[CHUNK];
  self->at += length;
  return extents_read(self->pack, &self->other.extents, self->at - length, chunk, length) &&
         memcmp(bytes, chunk, length) == 0;
}

bool pack_equal(const struct pack *pack, const struct kept *a, const struct kept *b) {
  cleanup_arena struct arena scratch = arena_scratch(pack->arena);
  struct comparison comparison = {pack};
  return a->size == b->size && (a->content == b->content || (layout_resolve(pack, &scratch, b, &comparison.other) &&
                                                             pack_stream(pack, a, matches_other, &comparison)));
}

bool pack_base(const struct pack *pack, uint64_t content, uint64_t *base) {
  struct walker walker = {.pack = pack, .at = content};
  return next_number(&walker, base);
}
