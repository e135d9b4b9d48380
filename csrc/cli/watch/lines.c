/* One line for each event, and one from stdin for each answer. doc/agents.md has the format. */
#include "cli/watch/watch.h"

#include "base/json.h"
#include "os/descriptor.h"
#include "report/page.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { FORMAT = 1 };

const char *item_summary(struct arena *arena, const struct item *item) {
  static const char *const leads[][2] = {{"question", "asks to reach"},
                                         {"network", "was refused a connection to"},
                                         {"write", "was refused a write to"},
                                         {"read", "cannot read"}};
  const char *kind = page_field(item->record, "kind");
  for (size_t i = 0; i < COUNT_OF(leads); i++) {
    if (text_equal(kind, leads[i][0])) {
      return text_format(arena, "%s %s", leads[i][1], page_field(item->record, "target"));
    }
  }
  return text_format(arena, "%s%s", text_equal(kind, "alarm") ? "warning: " : "", page_field(item->record, "text"));
}

const char *item_offer(struct arena *arena, const struct item *item) {
  const char *kind = page_field(item->record, "kind"), *offer = value_get_string(item->record, "offer");
  if (!offer || text_equal(kind, "network")) {
    return offer ? text_format(arena, "allow connections to %s", offer) : NULL;
  }
  return text_format(arena, "make %s %s %s",
                     value_get_boolean(item->record, "directory") ? "the whole directory" : "the file", offer,
                     text_equal(kind, "read") ? "readable" : "writable");
}

const char *item_time(struct arena *arena, const struct item *item) {
  time_t seconds = (time_t)value_get_number(item->record, "time");
  struct tm parts;
  char text[16] = "";
  return text_slice(arena, text, localtime_r(&seconds, &parts) ? strftime(text, sizeof text, "%H:%M:%S", &parts) : 0);
}

static void put(struct watcher *watch, struct arena *arena, struct value *record, const char *text) {
  value_set_number(arena, record, "version", FORMAT);
  const char *line = watch->invocation->from_editor.count > 0 ? json_write_exact(arena, record)
                     : watch->invocation->json.count > 0      ? json_write(arena, record)
                                                              : text_inert(arena, text, strlen(text));
  line = text_format(arena, "%s\n", line);
  watch->ended |= !descriptor_write(STDOUT_FILENO, line, strlen(line));
}

static void put_item(struct watcher *watch, struct item *item) {
  cleanup_arena struct arena arena = arena_scratch(&item->arena);
  const char *rule = value_get_string(item->record, "rule"), *offer = item_offer(&arena, item);
  put(watch, &arena, value_copy(&arena, item->record),
      text_format(&arena, "%d %s %s %s%s%s", item->id, item_time(&arena, item), page_field(item->record, "sandbox"),
                  item_summary(&arena, item), rule ? text_format(&arena, " (%s)", rule) : "",
                  offer ? text_format(&arena, "; \"%d allow\" would %s", item->id, offer) : ""));
}

static void put_remark(struct watcher *watch, int id, const char *kind, const char *text) {
  cleanup_arena struct arena arena = arena_scratch(watch->invocation->arena);
  struct value *record = value_map(&arena);
  value_set_number(&arena, record, "id", id);
  value_set_string(&arena, record, "kind", kind);
  value_set_string(&arena, record, "text", text);
  put(watch, &arena, record, text_format(&arena, "%d %s: %s", id, kind, text));
}

static void put_withdrawal(struct watcher *watch, const struct item *item) {
  put_remark(watch, item->id, "withdrawn", item->fate);
}

static void take_line(struct watcher *watch, const char *line) {
  static const char *const words[] = {
      [CHOSE_NO] = "no", [CHOSE_ALLOW] = "allow", [CHOSE_BUFFER] = "buffer", [CHOSE_ALWAYS] = "always", NULL};
  cleanup_arena struct arena arena = arena_scratch(watch->invocation->arena);
  char *rest = NULL;
  long id = strtol(line, &rest, 10);
  int choice = text_index(words, text_trimmed(&arena, rest));
  struct item *item = watch->items;
  while (item && item->id != id) {
    item = item->next;
  }
  const char *said = NULL;
  if (choice < 0 || rest == line) {
    put_remark(watch, 0, "failed", "an answer is an event's number, and then allow, always or no");
  } else if (!item || !item->open) {
    put_remark(watch, item ? item->id : 0, "failed", "no open question or offer has that number");
  } else {
    bool done = watch_choose(watch, item, (enum choice_of_key)choice, &arena, &said);
    put_remark(watch, item->id, done ? "done" : "failed", said);
  }
}

static void take_input(struct watcher *watch) {
  static char line[64];
  static size_t length;
  char chunk[1024];
  ssize_t count = descriptor_read(watch->input, chunk, sizeof chunk);
  for (ssize_t i = 0; i < count; i++) {
    if (chunk[i] == '\n') {
      line[length] = '\0';
      take_line(watch, length + 1 < sizeof line ? line : "");
      length = 0;
    } else if (length + 1 < sizeof line) {
      line[length++] = chunk[i];
    }
  }
  if (count <= 0) {
    watch->input = -1;
    watch->ended |= watch->invocation->from_editor.count > 0;
  }
}

int watch_in_lines(const struct invocation *invocation) {
  static const struct face face = {put_item, put_withdrawal, .on_input = take_input};
  return watch_run(&(struct watcher){invocation, &face, STDIN_FILENO, .wake = -1});
}
