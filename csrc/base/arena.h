/* Memory that is released all at once. Whoever owns the arena owns everything allocated from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct arena {
  struct arena_block *blocks;
  size_t size;
  size_t limit; /* in bytes; 0 for none */
  /* Must not return: the module raises a Lua error and the programs exit. So no caller can
   * carry on with half a policy, and no allocation yields NULL. */
  void (*exhausted)(struct arena *arena);
  void *owner;
};

#ifdef FLEMMA_SANITIZED
/* For specs: counts allocations down, and the one that takes it to 0 fails. */
extern long arena_fail_countdown;
#endif

/* Zeroed memory. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
void arena_release(struct arena *arena);
/* Another that fails in the same way, for what is not to last. */
static inline struct arena arena_scratch(const struct arena *model) {
  return (struct arena){.exhausted = model->exhausted, .owner = model->owner};
}
#define cleanup_arena __attribute__((cleanup(arena_release)))
#define arena_new(arena, type) ((type *)arena_alloc((arena), sizeof(type)))

/* A growable array. A zeroed element follows the last, so a list of strings is also an argv. */
#define LIST(type)                                                                                                     \
  struct {                                                                                                             \
    type *items;                                                                                                       \
    size_t count, capacity;                                                                                            \
  }

__attribute__((returns_nonnull)) void *arena_reserve(struct arena *arena, void *items, size_t count, size_t *capacity,
                                                     size_t item_size);

#define list_push(arena, list, ...)                                                                                    \
  ((list)->items =                                                                                                     \
       arena_reserve((arena), (list)->items, (list)->count, &(list)->capacity, sizeof(__typeof__(*(list)->items))),    \
   (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

/* Points `item` at each element that the list holds when the loop starts. */
#define list_each(item, list)                                                                                          \
  for (__typeof__((list)->items[0]) *item = (list)->items, *item##_end = item ? item + (list)->count : NULL;           \
       item != item##_end; item++)
