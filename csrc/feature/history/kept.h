/* What the history knows of one path at one moment, and the numbers and texts that its files are made of. */
#pragma once

#include "tree/tree.h"

#include <stdint.h>

/* Why a file's content, or what is in a directory, is not kept. The numbers are stored. */
enum gap { GAP_NONE, GAP_EXCLUDED, GAP_HIDDEN, GAP_LARGE, GAP_UNREADABLE, GAP_CROWDED, GAP_COUNT };

struct kept {
  uint64_t size;
  uint64_t stamp;   /* differs after any write; 0 if that cannot be relied on */
  uint64_t content; /* its place in the pack; 0 when it is empty or not kept */
  uint16_t mode;
  uint8_t form; /* an enum form. Sockets, pipes and devices count as absent */
  uint8_t gap;
  bool by_command; /* a confined command made this version */
};

#define KEPT_ABSENT ((struct kept){.form = FORM_ABSENT})

static inline bool kept_is_directory(const struct kept *kept) {
  return kept->form == FORM_DIRECTORY;
}
static inline bool kept_is_file(const struct kept *kept) {
  return kept->form == FORM_FILE || kept->form == FORM_LINK;
}
static inline bool kept_has_content(const struct kept *kept) {
  return kept_is_file(kept) && !kept->gap;
}
static inline struct version kept_version(const struct kept *kept) {
  return (struct version){.form = (enum form)kept->form, .mode = kept->mode, .size = kept->size};
}
/* A few words, to follow a path in brackets. */
const char *gap_reason(enum gap gap);

/* Once anything could not be read, `bad` stays set and the rest reads as zeros. */
struct cursor {
  const unsigned char *at, *end;
  bool bad;
};

enum { LONGEST_NUMBER = 10 };

struct cursor cursor_over(const void *bytes, size_t length);
void number_write(struct buffer *out, uint64_t number);
uint64_t number_read(struct cursor *in);
void string_write(struct buffer *out, const char *text);
/* Points into the cursor's bytes. */
const char *string_read(struct cursor *in);
void kept_write(struct buffer *out, const struct kept *kept);
struct kept kept_read(struct cursor *in);
