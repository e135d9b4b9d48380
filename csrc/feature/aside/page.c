#include "feature/aside/page.h"

#include "report/page.h"

static const char *field(const struct value *record, const char *name) {
  const char *text = value_get_string(record, name);
  return text ? text : "?";
}

const struct value *aside_page(struct arena *arena, const struct value *records) {
  struct page page = page_new(arena);
  list_each(item, records) {
    const struct value *record = item->value;
    const char *path = field(record, "path"), *what = text_after(field(record, "what"), path);
    page_line(&page, {text_format(arena, "%-4.0f ", value_get_number(record, "id")), "label"}, {path, NULL},
              {text_format(arena, "  %s", field(record, "time")), "faint"});
    page_wrap(&page, (struct chunk){"     ", NULL},
              (struct chunk){what ? text_format(arena, "It%s", what) : field(record, "what"), "faint"});
    page_line(&page, {"     Kept in ", "faint"}, {field(record, "kept"), NULL});
  }
  page_line(&page, {records->count > 0 ? "Read it first. To bring one back, give restore its number or its path."
                                       : "Nothing is set aside.",
                    NULL});
  return page.lines;
}
