/* A page is a list of lines, each a list of [text, tone]. The editor highlights the tones, and the program
 * prints the text. All text on it is inert. */
#pragma once

#include "base/value.h"

struct page {
  struct arena *arena;
  struct value *lines;
};

/* A tone is "heading", "label", "good", "warning", "bad" or "faint"; NULL is plain. */
struct chunk {
  const char *text, *tone;
};

struct page page_new(struct arena *arena);
void page_add_line(struct page *page, const struct chunk *chunks, size_t count);
#define page_line(page, ...)                                                                                           \
  page_add_line((page), (const struct chunk[]){__VA_ARGS__}, COUNT_OF(((const struct chunk[]){__VA_ARGS__})))
void page_heading(struct page *page, const char *text);
/* An indented label, its text, and a faint remark that may be NULL. */
void page_row(struct page *page, const char *label, struct chunk text, const char *remark);
/* The text after a lead, broken between words to fit a narrow window, and indented as far as the lead. */
void page_wrap(struct page *page, struct chunk lead, struct chunk text);
/* A heading and a line for each string; nothing when the list is empty. */
void page_list(struct page *page, const char *heading, const struct value *strings, const char *tone);
/* A heading and a bullet for each sentence, wrapped; nothing when the list is empty. */
void page_sentences(struct page *page, const char *heading, const struct value *sentences, const char *tone);
/* A record's string, or "?". */
const char *page_field(const struct value *record, const char *name);
const char *page_text(struct arena *arena, const struct value *lines);
