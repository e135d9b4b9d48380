#include "report/page.h"

struct page page_new(struct arena *arena) {
  return (struct page){arena, value_list(arena)};
}

void page_add_line(struct page *page, const struct chunk *chunks, size_t count) {
  struct value *line = value_list(page->arena);
  for (const struct chunk *chunk = chunks; chunk < chunks + count; chunk++) {
    if (chunk->text) {
      const char *parts[] = {text_inert(page->arena, chunk->text, strlen(chunk->text)), chunk->tone, NULL};
      value_append(page->arena, line, value_from_strings(page->arena, parts));
    }
  }
  value_append(page->arena, page->lines, line);
}

void page_heading(struct page *page, const char *text) {
  if (page->lines->count > 0) {
    page_line(page, {"", NULL});
  }
  page_line(page, {text, "heading"});
}

void page_row(struct page *page, const char *label, struct chunk text, const char *remark) {
  page_line(page, {text_format(page->arena, "  %-10s ", label), "label"}, text,
            {remark ? text_format(page->arena, "  (%s)", remark) : NULL, "faint"});
}

void page_wrap(struct page *page, struct chunk lead, struct chunk text) {
  enum { WIDTH = 75 }; /* what a bordered window has of 80 columns */
  size_t indent = strlen(lead.text);
  const char *rest = text.text;
  do {
    size_t length = strcspn(rest, " ");
    for (size_t next; rest[length] && indent + (next = length + 1 + strcspn(rest + length + 1, " ")) <= WIDTH;) {
      length = next;
    }
    page_line(page, lead, {text_slice(page->arena, rest, length), text.tone});
    lead = (struct chunk){text_format(page->arena, "%*s", (int)indent, ""), NULL};
    rest += length + strspn(rest + length, " ");
  } while (*rest);
}

void page_list(struct page *page, const char *heading, const struct value *strings, const char *tone) {
  if (strings->count > 0) {
    page_heading(page, heading);
  }
  list_each(item, strings) {
    page_line(page, {"  ", NULL}, {item->value->string, tone});
  }
}

void page_sentences(struct page *page, const char *heading, const struct value *sentences, const char *tone) {
  if (sentences->count > 0) {
    page_heading(page, heading);
  }
  list_each(sentence, sentences) {
    page_wrap(page, (struct chunk){"  - ", NULL}, (struct chunk){sentence->value->string, tone});
  }
}

const char *page_text(struct arena *arena, const struct value *lines) {
  struct buffer text = {.arena = arena};
  list_each(line, lines) {
    list_each(chunk, line->value) {
      buffer_add(&text, chunk->value->items[0].value->string);
    }
    buffer_add(&text, "\n");
  }
  return buffer_text(&text);
}

const char *page_field(const struct value *record, const char *name) {
  const char *text = value_get_string(record, name);
  return text ? text : "?";
}
