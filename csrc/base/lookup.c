#include "base/lookup.h"

enum { SHORT_LIST = 32 };

struct list {
  const char *items;
  size_t item_size;
};

static const char *const *item_at(struct list list, size_t position) {
  return (const void *)(list.items + (position - 1) * list.item_size);
}

static bool has_text(const char *const *item, const char *text, size_t length) {
  return strncmp(*item, text, length) == 0 && !(*item)[length];
}

/* The one that has that text, or the empty one where it belongs. */
static size_t *slot_for(const struct lookup *lookup, struct list list, const char *text, size_t length) {
  unsigned long long hash = 0;
  for (size_t i = 0; i < length; i++) {
    hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3ULL;
  }
  size_t at = (size_t)(hash % lookup->size);
  while (lookup->slots[at] && !has_text(item_at(list, lookup->slots[at]), text, length)) {
    at = (at + 1) % lookup->size;
  }
  return &lookup->slots[at];
}

void *lookup_in(struct arena *arena, struct lookup *lookup, const void *items, size_t count, size_t item_size,
                const char *text, size_t length) {
  struct list list = {items, item_size};
  if (count <= SHORT_LIST) {
    size_t position = 1;
    while (position <= count && !has_text(item_at(list, position), text, length)) {
      position++;
    }
    return position <= count ? (void *)item_at(list, position) : NULL;
  }
  if (lookup->self != lookup || count < lookup->known || count * 2 > lookup->size) {
    size_t size = count * 4 + 1;
    *lookup = (struct lookup){lookup, arena_alloc(arena, size * sizeof *lookup->slots), size};
  }
  while (lookup->known < count) {
    const char *added = *item_at(list, ++lookup->known);
    size_t *slot = slot_for(lookup, list, added, strlen(added));
    *slot = *slot ? *slot : lookup->known;
  }
  size_t position = *slot_for(lookup, list, text, length);
  return position ? (void *)item_at(list, position) : NULL;
}
