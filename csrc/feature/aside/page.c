#include "feature/aside/page.h"

#include "report/page.h"

const struct value *aside_page(struct arena *arena, const struct value *records) {
  struct page page = page_new(arena);
  list_each(item, records) {
    const struct value *record = item->value;
    const char *path = page_field(record, "path"), *what = text_after(page_field(record, "what"), path);
    page_line(&page, {text_format(arena, "%-4.0f ", value_get_number(record, "id")), "label"}, {path, NULL},
              {text_format(arena, "  %s", page_field(record, "time")), "faint"});
    page_wrap(&page, (struct chunk){"     ", NULL},
              (struct chunk){what ? text_format(arena, "It%s", what) : page_field(record, "what"), "faint"});
    page_line(&page, {"     Kept in ", "faint"}, {page_field(record, "kept"), NULL});
  }
  page_line(&page, {records->count > 0 ? "Read it first. To bring one back, give restore its number or its path."
                                       : "Nothing is set aside.",
                    NULL});
  return page.lines;
}
