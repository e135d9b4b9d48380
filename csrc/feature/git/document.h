/* A git config file that can be edited as git edits it: what is not changed keeps its bytes and its place. */
#pragma once

#include "base/text.h"

/* A section's header, a setting, or the blanks and comments between those. */
struct piece {
  enum { PIECE_FILLER, PIECE_HEADER, PIECE_SETTING } kind;
  const char *text;
  const char *name;  /* of the section or the setting, as `git config --list` shows it */
  const char *key;   /* the last part of a setting's name, as it was spelt */
  const char *value; /* NULL for a bare key */
  struct piece *header, *next;
};

struct document {
  struct arena *arena;
  struct piece *first; /* an empty filler, which stays */
  bool whole;          /* all of it parses */
};

/* The values of one name, in their order. A bare key's is NULL. */
struct values {
  const char **items;
  size_t count, capacity;
};

struct document document_parse(struct arena *arena, const struct buffer *text);
/* NULL if git would not read it back as the settings that it has. */
const char *document_text(const struct document *document);

#define settings_each(each, document)                                                                                  \
  for (struct piece *each = (document)->first; each; each = each->next)                                                \
    if (each->kind == PIECE_SETTING)

struct values document_get(const struct document *document, const char *name);
/* No values remove the name. `key` spells its last part. */
void document_set(struct document *document, const char *name, const char *key, const struct values *values);
/* Whether it has a setting there. */
bool document_has_section(const struct document *document, const char *section);
void document_rename_section(struct document *document, const char *from, const char *to);

bool values_same(const char *a, const char *b);
bool values_equal(const struct values *a, const struct values *b);
bool values_contain(const struct values *values, const char *value);
/* All of a setting's name but its last part. */
const char *section_of(struct arena *arena, const char *name);
