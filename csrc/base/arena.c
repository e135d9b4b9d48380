#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* With a block for each allocation, AddressSanitizer sees every overflow. */
#ifdef FLEMMA_SANITIZED
enum { BLOCK_SIZE = 0, ALIGNMENT = 1 };
long arena_fail_countdown;
#define TOLD_TO_FAIL() (arena_fail_countdown > 0 && --arena_fail_countdown == 0)
#else
enum { BLOCK_SIZE = 16384, ALIGNMENT = alignof(max_align_t) };
#define TOLD_TO_FAIL() false
#endif

struct arena_block {
  struct arena_block *next;
  size_t used, size;
  alignas(max_align_t) char bytes[];
};

static _Noreturn void give_up(struct arena *arena) {
  arena->exhausted(arena);
  __builtin_trap();
}

static struct arena_block *add_block(struct arena *arena, size_t size) {
  if (arena->limit && arena->size + size > arena->limit) {
    give_up(arena);
  }
  struct arena_block *block = TOLD_TO_FAIL() ? NULL : malloc(sizeof *block + size);
  if (!block) {
    give_up(arena);
  }
  *block = (struct arena_block){.next = arena->blocks, .size = size};
  arena->blocks = block;
  arena->size += size;
  return block;
}

void *arena_alloc(struct arena *arena, size_t size) {
  if (size > SIZE_MAX / 4) {
    give_up(arena);
  }
  size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  struct arena_block *block = arena->blocks;
  if (!block || block->size - block->used < size) {
    block = add_block(arena, size > BLOCK_SIZE ? size : BLOCK_SIZE);
  }
  void *memory = block->bytes + block->used;
  block->used += size;
  return memset(memory, 0, size);
}

void arena_release(struct arena *arena) {
  while (arena->blocks) {
    struct arena_block *next = arena->blocks->next;
    free(arena->blocks);
    arena->blocks = next;
  }
  arena->size = 0;
}

void *arena_reserve(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size) {
  if (items && count + 2 <= *capacity) {
    return items;
  }
  size_t wanted = count < 4 ? 8 : count * 2 + 2;
  void *grown = arena_alloc(arena, wanted * item_size);
  *capacity = wanted;
  return items ? memcpy(grown, items, count * item_size) : grown;
}
