#include "report/log_page.h"

#include "report/page.h"

enum { LONGEST_COMMAND = 400 };

static struct chunk describe_end(struct arena *arena, const struct value *record) {
  double code = value_get_number(record, "exit");
  const char *stopped = value_get_string(record, "stopped");
  const char *text = !value_get(record, "exit")   ? value_get(record, "alarms") ? "check" : "no exit"
                     : value_get(record, "error") ? "no start"
                     : stopped                    ? stopped
                                                  : text_format(arena, "exit %.0f", code);
  return (struct chunk){text_format(arena, "%-9s", text), text_equal(text, "exit 0") ? "good" : "warning"};
}

static void add_record(struct page *page, const struct value *record) {
  struct arena *arena = page->arena;
  const char *command = page_field(record, "command"), *error = value_get_string(record, "error");
  page_line(
      page, {text_format(arena, "%s  ", page_field(record, "time")), "faint"}, describe_end(arena, record),
      {text_format(arena, "%.*s%s", LONGEST_COMMAND, command, strlen(command) > LONGEST_COMMAND ? "..." : ""), NULL});
  page_line(page,
            {text_format(arena, "  %sin %s; backend %s; approved by %s",
                         value_get_boolean(record, "background") ? "as a job " : "", page_field(record, "workspace"),
                         page_field(record, "backend"), page_field(record, "approved_by")),
             "faint"});
  const char *risk = value_get_string(record, "risk");
  if (risk) {
    page_line(page, {"  risk: ", "faint"}, {risk, text_after(risk, "destructive") ? "bad" : "faint"});
  }
  if (error) {
    page_line(page, {"  ", NULL}, {error, "bad"});
  }
  list_each(refusal, value_get_items(record, "refusals")) {
    page_line(page, {text_format(arena, "  refused %s: %s (%s)", page_field(refusal->value, "kind"),
                                 page_field(refusal->value, "target"), page_field(refusal->value, "rule")),
                     "warning"});
  }
  list_each(alarm, value_get_items(record, "alarms")) {
    page_line(page, {"  ", NULL}, {alarm->value->string ? alarm->value->string : "?", "bad"});
  }
}

const struct value *log_page(struct arena *arena, const struct value *records) {
  struct page page = page_new(arena);
  list_each(record, records) {
    add_record(&page, record->value);
  }
  if (records->count == 0) {
    page_line(&page, {"The log is empty.", NULL});
  }
  return page.lines;
}
