/* Finds a text in a long list in constant time. The list's items are texts, or start with one, and are only ever added
 * to its end. A lookup starts out zeroed, and catches up with its list whenever it is asked. */
#pragma once

#include "base/text.h"

struct lookup {
  const struct lookup *self; /* so that a copy makes slots of its own */
  size_t *slots;             /* positions, counted from 1 */
  size_t size, known;
};

/* The first item that has the first `length` bytes of the text; or NULL. */
void *lookup_in(struct arena *arena, struct lookup *lookup, const void *items, size_t count, size_t item_size,
                const char *text, size_t length);
#define lookup_part(arena, table, list, text, length)                                                                  \
  ((__typeof__((list)->items))lookup_in((arena), (struct lookup *)(table), (list)->items, (list)->count,               \
                                        sizeof(__typeof__(*(list)->items)), (text), (length)))
#define lookup_find(arena, table, list, text) lookup_part(arena, table, list, text, strlen(text))
