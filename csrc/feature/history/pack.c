/* Writing the pack. extents.h has the format. */
#include "feature/history/extents.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

enum {
  WINDOW = 65536,
  BLOCK = 4096,
  SHORTEST_RANGE = 16, /* a shorter one costs more to name than to repeat */
  DEEPEST = 256,       /* bases beneath a content, which bounds the time to read it */
  MOST_PENDING = 1 << 18,
};

bool pack_flush(struct pack *pack) {
  for (size_t done = 0; done < pack->pending.length;) {
    ssize_t count =
        pwrite(pack->fd, pack->pending.bytes + done, pack->pending.length - done, (off_t)(pack->written + done));
    if (count < 0 && errno != EINTR) {
      return false;
    }
    done += count < 0 ? 0 : (size_t)count;
  }
  pack->written += pack->pending.length;
  pack->pending.length = 0;
  return true;
}

bool pack_truncate(struct pack *pack, uint64_t size) {
  pack->pending.length = size > pack->written ? size - pack->written : 0;
  pack->written = MIN(size, pack->written);
  return ftruncate(pack->fd, (off_t)pack->written) == 0;
}

static bool write_own(void *context, const void *bytes, size_t length) {
  struct pack *pack = context;
  number_write(&pack->pending, length * 2);
  buffer_append(&pack->pending, bytes, length);
  return pack->pending.length < MOST_PENDING || pack_flush(pack);
}

static void write_range(struct pack *pack, uint64_t from, uint64_t length) {
  number_write(&pack->pending, length * 2 + 1);
  number_write(&pack->pending, from);
}

static uint64_t write_head(struct pack *pack, uint64_t base, uint64_t depth) {
  uint64_t content = pack_size(pack);
  number_write(&pack->pending, base);
  number_write(&pack->pending, depth);
  return content;
}

/* One content on its way in. Nothing is written while it may yet be the same as its base. */
struct writer {
  struct pack *pack;
  const struct kept *base;
  struct layout layout;   /* the base's */
  uint64_t content;       /* 0 until the head is written */
  uint64_t from, pending; /* a range of the base that may still grow */
};

static bool settle_range(struct writer *self) {
  bool builds = self->base->content && self->layout.depth < DEEPEST;
  if (!self->content) {
    self->content = write_head(self->pack, builds ? self->base->content : 0, builds ? self->layout.depth + 1 : 0);
  }
  if (builds && self->pending > 0) {
    write_range(self->pack, self->from, self->pending);
  }
  for (uint64_t done = 0; !builds && done < self->pending; done += WINDOW) {
    char chunk[WINDOW];
    size_t length = MIN(WINDOW, self->pending - done);
    if (!extents_read(self->pack, &self->layout.extents, self->from + done, chunk, length) ||
        !write_own(self->pack, chunk, length)) {
      return false;
    }
  }
  self->pending = 0;
  return true;
}

static bool add_range(struct writer *self, uint64_t from, size_t length) {
  if (length > 0 && self->pending > 0 && self->from + self->pending != from && !settle_range(self)) {
    return false;
  }
  self->from = self->pending > 0 ? self->from : from;
  self->pending += length;
  return true;
}

static bool add_own(struct writer *self, const char *bytes, size_t length) {
  return length == 0 || (settle_range(self) && write_own(self->pack, bytes, length));
}

/* The base's bytes that lie beside a window of the new content, when the two are lined up in some way. */
struct alignment {
  int64_t from;      /* where the window starts in the base; may be before its start */
  size_t first, end; /* the part of the window that the base covers */
  char bytes[WINDOW];
};

static bool line_up(const struct writer *self, struct alignment *beside, int64_t from, size_t length) {
  beside->from = from;
  beside->first = (size_t)MIN(MAX(-from, 0), (int64_t)length);
  beside->end = (size_t)MAX(MIN((int64_t)self->base->size - from, (int64_t)length), (int64_t)beside->first);
  return extents_read(self->pack, &self->layout.extents, (uint64_t)(from + (int64_t)beside->first),
                      beside->bytes + beside->first, beside->end - beside->first);
}

static size_t same_from_start(const struct alignment *beside, const char *bytes, size_t start, size_t end) {
  size_t at = start, limit = start < beside->first ? start : MAX(start, MIN(end, beside->end));
  if (memcmp(bytes + start, beside->bytes + start, limit - start) == 0) {
    return limit - start;
  }
  while (bytes[at] == beside->bytes[at]) {
    at++;
  }
  return at - start;
}

static size_t same_from_end(const struct alignment *beside, const char *bytes, size_t start, size_t end) {
  size_t at = end, limit = end > beside->end ? end : MAX(start, beside->first);
  while (at > limit && bytes[at - 1] == beside->bytes[at - 1]) {
    at--;
  }
  return end - at;
}

/* What precedes an edit matches with the starts lined up, and what follows it with the ends lined up. */
static bool add_window(struct writer *self, const char *bytes, size_t length, uint64_t at, uint64_t size) {
  struct alignment starts, ends;
  if (!line_up(self, &starts, (int64_t)at, length) ||
      !line_up(self, &ends, (int64_t)(at + self->base->size - size), length)) {
    return false;
  }
  size_t own = 0; /* where the bytes start that have not been dealt with */
  for (size_t start = 0; start < length; start += BLOCK) {
    size_t end = MIN(start + BLOCK, length);
    size_t by_starts = same_from_start(&starts, bytes, start, end), by_ends = same_from_start(&ends, bytes, start, end);
    const struct alignment *leader = by_starts >= by_ends ? &starts : &ends;
    size_t head = MAX(by_starts, by_ends);
    head = head < SHORTEST_RANGE && head < end - start ? 0 : head;
    size_t tail = same_from_end(&ends, bytes, start + head, end);
    if (head > 0) {
      if (!add_own(self, bytes + own, start - own) || !add_range(self, (uint64_t)leader->from + start, head)) {
        return false;
      }
      own = start + head;
    }
    if (tail >= SHORTEST_RANGE) {
      if (!add_own(self, bytes + own, end - tail - own) || !add_range(self, (uint64_t)ends.from + end - tail, tail)) {
        return false;
      }
      own = end;
    }
  }
  return add_own(self, bytes + own, length - own);
}

bool pack_add(struct pack *pack, struct source source, const struct kept *base, struct kept *kept) {
  cleanup_arena struct arena scratch = arena_scratch(pack->arena);
  static const struct kept none;
  struct writer self = {pack};
  /* A damaged base is no reason to lose this content too. */
  self.base = base = base->content && layout_resolve(pack, &scratch, base, &self.layout) ? base : &none;
  uint64_t before = pack_size(pack), at = 0;
  pack->source_failed = false;
  for (ssize_t count = 1; at < kept->size && count > 0; at += (uint64_t)count) {
    char window[WINDOW];
    if ((count = source.read(source.context, window, MIN(WINDOW, kept->size - at))) < 0) {
      pack->source_failed = pack_truncate(pack, before);
      return false;
    }
    if (!(base->content ? add_window(&self, window, (size_t)count, at, kept->size)
                        : add_own(&self, window, (size_t)count))) {
      return false;
    }
  }
  kept->size = at;
  if (at == 0 || (!self.content && self.from == 0 && at == base->size)) {
    kept->content = at == 0 ? 0 : base->content;
    return true;
  }
  bool settled = settle_range(&self);
  number_write(&pack->pending, 0);
  kept->content = self.content;
  return settled;
}

static bool carry_pieces(const struct pack *from, const struct extents *pieces, struct pack *to) {
  list_each(piece, pieces) {
    char chunk[WINDOW];
    if (piece->in_base) {
      write_range(to, piece->from, piece->length);
    }
    for (uint64_t done = 0; !piece->in_base && done < piece->length; done += WINDOW) {
      size_t length = MIN(WINDOW, piece->length - done);
      if (!pack_read_at(from, piece->from + done, chunk, length) || !write_own(to, chunk, length)) {
        return false;
      }
    }
  }
  return true;
}

bool pack_carry(const struct pack *from, const struct kept *kept, struct pack *to, uint64_t base, uint64_t *content) {
  cleanup_arena struct arena scratch = arena_scratch(to->arena);
  struct layout layout = {0};
  if (base && !layout_read(from, &scratch, kept->content, &layout)) {
    return false;
  }
  *content = write_head(to, base, layout.depth);
  bool carried = base ? carry_pieces(from, &layout.extents, to) : pack_stream(from, kept, write_own, to);
  number_write(&to->pending, 0);
  return carried;
}
