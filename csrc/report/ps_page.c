#include "report/ps_page.h"

#include "base/path.h"
#include "os/descriptor.h"

static const char *describe_age(struct arena *arena, double age) {
  long seconds = (long)age;
  return seconds < 120                ? text_format(arena, "%ld s", seconds)
         : seconds < 120L * 60        ? text_format(arena, "%ld min", seconds / 60)
         : seconds < 2L * DAY_SECONDS ? text_format(arena, "%ld h", seconds / 3600)
                                      : text_format(arena, "%ld days", seconds / DAY_SECONDS);
}

static const char *short_path(struct arena *arena, const char *home, const char *path) {
  return home ? path_shorten(arena, home, path) : path;
}

static void add_call(struct page *page, const char *label, const struct value *call) {
  page_row(page, label, (struct chunk){page_field(call, "command")},
           describe_age(page->arena, value_get_number(call, "seconds")));
}

void ps_add_jobs(struct page *page, const struct value *sandbox, const char *home) {
  list_each(item, value_get_items(sandbox, "jobs")) {
    add_call(page, text_format(page->arena, "job %.0f", value_get_number(item->value, "job")), item->value);
    page_row(page, "", (struct chunk){short_path(page->arena, home, page_field(item->value, "output")), "faint"}, NULL);
  }
}

static void add_sandbox(struct page *page, const struct value *sandbox, const char *home) {
  struct arena *arena = page->arena;
  const char *file = value_get_string(sandbox, "file"), *backend = value_get_string(sandbox, "backend");
  const struct value *calls = value_get_items(sandbox, "calls");
  if (page->lines->count > 0) {
    page_line(page, {""});
  }
  if (value_get_boolean(sandbox, "silent")) {
    page_line(page, {page_field(sandbox, "name"), "heading"},
              {text_format(arena, "  does not answer; its holder is process %.0f", value_get_number(sandbox, "pid")),
               "warning"});
    return;
  }
  page_line(page, {page_field(sandbox, "name"), "heading"},
            {text_format(arena, "  %s", short_path(arena, home, page_field(sandbox, "workspace")))},
            {backend ? text_format(arena, "  (%s, %s%s)", backend, page_field(sandbox, "profile"),
                                   value_get_boolean(sandbox, "staged") ? ", holds the stage" : "")
                     : "  (unconfined)",
             backend ? "faint" : "bad"});
  if (file) {
    page_row(page, "chat", (struct chunk){short_path(arena, home, file)}, NULL);
  }
  ps_add_jobs(page, sandbox, home);
  list_each(call, calls) {
    add_call(page, "running", call->value);
  }
  if (calls->count + value_get_items(sandbox, "jobs")->count == 0) {
    page_line(page, {"  idle", "faint"});
  }
}

const struct value *ps_page(struct arena *arena, const struct value *sandboxes, const char *home) {
  struct page page = page_new(arena);
  list_each(item, sandboxes) {
    add_sandbox(&page, item->value, home);
  }
  if (sandboxes->count == 0) {
    page_line(&page, {"No sandbox is open."});
  }
  return page.lines;
}
