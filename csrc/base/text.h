/* Strings, string lists and string builders, all living in an arena. */
#pragma once

#include "base/arena.h"

#include <string.h>

struct strings {
  const char **items; /* NULL-terminated once it holds anything */
  size_t count, capacity;
};

/* A NULL-terminated array of strings. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define words_each(word, words) for (const char *const *word = (words); word && *word; word++)

struct buffer {
  struct arena *arena;
  char *bytes;
  size_t length, capacity;
};

static inline bool text_equal(const char *a, const char *b) {
  return *a == *b && strcmp(a, b) == 0; /* most that differ do so at once */
}

/* What follows the prefix, or NULL when the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The position of text in a NULL-terminated array, or -1. */
int text_index(const char *const *array, const char *text);
/* Whether it holds any of the parts; and whether it fits any of the patterns, with those flags of fnmatch's. */
bool text_has_any(const char *text, const char *const *parts);
bool text_fits_any(const char *text, const char *const *patterns, int flags);
/* How many characters must be added, removed or replaced to turn one into the other. For short names. */
size_t text_distance(const char *typed, const char *known);
char *text_slice(struct arena *arena, const char *text, size_t length);
char *text_copy(struct arena *arena, const char *text);
char *text_trimmed(struct arena *arena, const char *text);
__attribute__((format(printf, 2, 3))) char *text_format(struct arena *arena, const char *format, ...);
/* Empty pieces are kept. */
struct strings text_split(struct arena *arena, const char *text, char separator);
/* The length of the valid UTF-8 character at text, or 0. */
size_t text_character(const char *text, size_t available, unsigned *codepoint);
bool text_is_utf8(const char *text);
/* Spells out what could steer a terminal or mislead a reader: control, direction and invalid bytes. */
const char *text_inert(struct arena *arena, const char *text, size_t length);
/* As one word of a shell's, in quotes if it needs them. */
const char *text_quoted(struct arena *arena, const char *text);

void strings_extend(struct arena *arena, struct strings *list, const char *const *items);
#define strings_add(arena, list, ...) strings_extend((arena), (list), WORDS(__VA_ARGS__))
bool strings_contain(const struct strings *list, const char *text);
void strings_add_once(struct arena *arena, struct strings *list, const char *text);
void strings_sort(struct strings *list);
const char *strings_join(struct arena *arena, const struct strings *list, const char *separator);

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
const char *buffer_text(const struct buffer *buffer);
