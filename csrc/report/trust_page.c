#include "report/trust_page.h"

#include "policy/schema.h"

/* Each key once, with what it is for, and beneath it the changes. The lines come sorted. */
static void add_changes(struct page *page, const struct value *lines) {
  enum key_id previous = KEY_COUNT;
  list_each(item, lines) {
    const char *line = item->value->type == VALUE_STRING ? item->value->string : "?", *colon = strstr(line, ": ");
    enum key_id key = colon ? schema_find(text_slice(page->arena, line, (size_t)(colon - line))) : KEY_COUNT;
    if (key != KEY_COUNT && key != previous) {
      page_line(page, {"  ", NULL}, {schema_short_name(key), "label"});
      page_wrap(page, (struct chunk){"    ", NULL}, (struct chunk){schema[key].help, "faint"});
    }
    page_line(page, {key != KEY_COUNT ? "    * " : "  * ", NULL}, {key != KEY_COUNT ? colon + 2 : line, "warning"});
    previous = key;
  }
}

/* The count tells the user when some of the changes lie beyond the edge of the window. */
const struct value *trust_page(struct arena *arena, const struct value *subject) {
  struct page page = page_new(arena);
  const struct value *always = value_get_items(subject, "difference"), *agents = value_get_items(subject, "for_agents"),
                     *since = value_get_items(subject, "since_trusted");
  size_t count = always->count + agents->count;
  page_line(&page, {page_field(subject, "name"), "heading"},
            {count == 0   ? " loosens nothing."
             : count == 1 ? " loosens the sandbox:"
                          : text_format(arena, " loosens the sandbox in %zu ways:", count),
             NULL});
  if (always->count > 0) {
    page_line(&page, {"", NULL});
  }
  add_changes(&page, always);
  if (agents->count > 0) {
    page_heading(&page, "For agents, which start from a stricter policy:");
  }
  add_changes(&page, agents);
  page_list(&page, "New since you last trusted it:", since, "warning");
  return page.lines;
}
