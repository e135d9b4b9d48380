#include "review/review.h"

#include "report/page.h"

enum { WIDEST_NAME = 48 };

static const struct {
  const char *change;
  struct chunk mark;
} marks[] = {
    {"added", {"A ", "good"}},    {"deleted", {"D ", "bad"}},     {"changed", {"M ", "warning"}},
    {"mode", {"m ", "warning"}},  {"renamed", {"R ", "warning"}}, {"git", {"G ", "label"}},
    {"ignored", {"I ", "faint"}},
};

static const char *name_of(const struct review *review, const struct value *item) {
  struct arena *arena = review->plan->arena;
  const struct value *new = value_get(item, review->new_name);
  const char *path = value_get_string(item, "path");
  const char *type = value_get_string(new ? new : value_get(item, review->old_name), "type");
  const char *from = value_get_string(item, "from");
  if (from) {
    return text_format(arena, "%s -> %s", from, path);
  }
  return !path ? "(ignored files)" : type && text_equal(type, "directory") ? text_format(arena, "%s/", path) : path;
}

static size_t width_of(struct arena *arena, const char *name) {
  size_t width = 0;
  for (const char *text = text_inert(arena, name, strlen(name)); *text; text++) {
    width += (*text & 0xc0) != 0x80;
  }
  return width;
}

/* What the counts of lines do not say. */
static const char *detail_of(const struct review *review, const struct value *item) {
  struct arena *arena = review->plan->arena;
  const struct value *old = value_get(item, review->old_name), *new = value_get(item, review->new_name);
  const char *type = value_get_string(new ? new : old, "type");
  double count = value_get_number(item, "count");
  if (!type) {
    return text_format(arena, "%.0f change%s", count, count == 1 ? "" : "s");
  }
  if (old && new && !text_equal(value_get_string(old, "type"), type)) {
    return text_format(arena, "%s -> %s", value_get_string(old, "type"), type);
  }
  if (old && new && !value_equal(old, new)) {
    return text_format(arena, "%s -> %s", value_get_string(old, "mode"), value_get_string(new, "mode"));
  }
  return value_get_boolean(item, "binary") ? "binary" : text_equal(type, "link") ? "link" : NULL;
}

static const char *field(struct arena *arena, const char *label, const char *text) {
  return text ? text_format(arena, " %s%s", label, text) : NULL;
}

static const char *count_of(struct arena *arena, const struct value *item, const char *key, char sign) {
  double count = value_get_number(item, key);
  return count > 0 ? text_format(arena, " %c%.0f", sign, count) : NULL;
}

static void add_change(const struct review *review, struct page *page, const struct value *item, size_t widest) {
  struct arena *arena = page->arena;
  size_t kind = 0;
  while (kind + 1 < COUNT_OF(marks) && !text_equal(marks[kind].change, value_get_string(item, "change"))) {
    kind++;
  }
  const char *name = name_of(review, item), *guarded = value_get_string(item, "guarded");
  struct chunk chunks[] = {
      marks[kind].mark,
      {name, NULL},
      {NULL, NULL},
      {count_of(arena, item, "added", '+'), "good"},
      {count_of(arena, item, "removed", '-'), "bad"},
      {field(arena, "", detail_of(review, item)), "faint"},
      {value_get_boolean(item, "conflict") ? "  conflict" : NULL, "bad"},
      {value_get(item, "merged") ? "  merged" : NULL, "label"},
      {field(arena, " ", value_get_string(item, "warning")), "bad"},
      {field(arena, " runs later: ", value_get_string(item, "runs_later")), "warning"},
      {guarded ? "  guarded" : NULL, "bad"},
      {field(arena, " cannot be applied: ", value_get_string(item, "refused")), "bad"},
      {field(arena, " not covered: ", value_get_string(item, "uncovered")), "warning"},
  };
  size_t width = width_of(arena, name);
  for (size_t i = 3; i < COUNT_OF(chunks) && !chunks[2].text; i++) {
    chunks[2].text = chunks[i].text ? text_format(arena, "%*s ", width < widest ? (int)(widest - width) : 0, "") : NULL;
  }
  page_add_line(page, chunks, COUNT_OF(chunks));
}

const struct value *review_page(const struct review *review, const struct value *listing) {
  struct arena *arena = review->plan->arena;
  struct page page = page_new(arena);
  size_t widest = 0;
  list_each(item, listing) {
    size_t width = width_of(arena, name_of(review, item->value));
    widest = width > widest && width <= WIDEST_NAME ? width : widest;
  }
  list_each(item, listing) {
    add_change(review, &page, item->value, widest);
  }
  return page.lines;
}
