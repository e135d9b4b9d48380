/* `history`: the list of entries, and one entry with its diff. */
#include "feature/history/command.h"

#include "base/path.h"
#include "feature/history/coverage.h"
#include "feature/history/rules.h"
#include "report/page.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_LIMIT = 20, LARGEST_IN_DIFF = 4 << 20 };

static const char *format_time(struct arena *arena, time_t when, const char *format, bool local) {
  char text[64] = "";
  struct tm parts;
  bool known = local ? localtime_r(&when, &parts) : gmtime_r(&when, &parts);
  return text_slice(arena, text, known ? strftime(text, sizeof text, format, &parts) : 0);
}

static const char *when_of(struct arena *arena, time_t when) {
  bool today = text_equal(format_time(arena, when, "%F", true), format_time(arena, time(NULL), "%F", true));
  return format_time(arena, when, today ? "%H:%M:%S" : "%b %d %H:%M", true);
}

static struct value *describe(struct inquiry *self, const struct history_entry *entry, const struct deltas *deltas) {
  struct arena *arena = self->arena;
  struct value *item = value_map(arena);
  struct summary summary = {0};
  list_each(delta, deltas) {
    summary_add(arena, &summary, delta);
  }
  const char *text = summary_text(arena, &summary, entry_is_undo(entry));
  value_set_string(arena, item, "id", entry_id(arena, entry->number));
  value_set_string(arena, item, "time", format_time(arena, (time_t)entry->time, "%FT%TZ", false));
  value_set_string(arena, item, "when", when_of(arena, (time_t)entry->time));
  value_set_string(arena, item, "by",
                   entry->number < 0                           ? "outside"
                   : entry_is_undo(entry)                      ? "undo"
                   : value_get_boolean(entry->cause, "staged") ? "review"
                                                               : "command");
  for (const char *const *key = WORDS("command", "tool", "call", "agent"); *key; key++) {
    value_set_string(arena, item, *key, value_get_string(entry->cause, *key));
  }
  value_set_string(arena, item, "label", entry_label(arena, entry));
  value_set_string(arena, item, "summary", text ? text : "changed nothing in the end");
  value_set_number(arena, item, "count", (double)deltas->count);
  value_set_string(arena, item, "remark",
                   entry_is_undo(entry) && !entry->finished ? "interrupted; undo again to finish it"
                   : entry->shared                          ? "another command was running too"
                                                            : NULL);
  return item;
}

static void add_heading(struct page *page, const struct value *item) {
  struct arena *arena = page->arena;
  const char *remark = value_get_string(item, "remark");
  page_line(page, {text_format(arena, "%-4s ", page_field(item, "id")), "label"},
            {text_format(arena, "%s  ", page_field(item, "when")), "faint"}, {page_field(item, "label"), NULL});
  page_wrap(page, (struct chunk){"     ", NULL},
            (struct chunk){remark ? text_format(arena, "%s (%s)", page_field(item, "summary"), remark)
                                  : page_field(item, "summary"),
                           "faint"});
}

static void gather_gap(void *context, struct catalog_node *node) {
  struct inquiry *self = context;
  if (node->kept.gap && node->kept.gap != GAP_HIDDEN) {
    struct value *item = value_map(self->arena);
    value_set_string(self->arena, item, "path", catalog_path(self->arena, node));
    value_set_string(self->arena, item, "reason", gap_reason(node->kept.gap));
    value_append(self->arena, (struct value *)value_get(self->report, "uncovered"), item);
  }
}

static void add_gaps(struct inquiry *self, struct page *page) {
  struct names names = {0};
  value_set(self->arena, self->report, "uncovered", value_list(self->arena));
  catalog_each(self->history.store.catalog.root, gather_gap, self);
  list_each(item, value_get(self->report, "uncovered")) {
    names_add(self->arena, &names, page_field(item->value, "path"), "");
  }
  if (names.count > 0) {
    page_wrap(page, (struct chunk){"Not covered: ", "warning"},
              (struct chunk){names_text(self->arena, &names, "paths")});
  }
}

static bool list(struct inquiry *self, struct failure *why) {
  struct arena *arena = self->arena;
  const struct history *history = &self->history;
  const char *given = option_value(&self->flags->limit), *obstacle = history_obstacle(history->plan);
  char *rest = NULL;
  long limit = given ? strtol(given, &rest, 10) : DEFAULT_LIMIT, older = 0;
  if (given && (*rest || limit < 1)) {
    return fail(why, "--limit needs a number above 0, not \"%s\"", given);
  }
  struct value *items = value_list(arena);
  struct page page = page_new(arena);
  for (size_t i = history->entries.count; i-- > 0;) {
    const struct history_entry *entry = &history->entries.items[i];
    bool fits = (long)items->count<limit, listed = entry->number> 0 || self->flags->all.count > 0;
    struct deltas deltas =
        listed && (fits || self->paths.count > 0) ? entry_deltas(history, entry, &self->paths) : (struct deltas){0};
    listed &= self->paths.count == 0 || deltas.count > 0;
    older += listed && !fits;
    if (listed && fits) {
      value_append(arena, items, describe(self, entry, &deltas));
      add_heading(&page, items->items[items->count - 1].value);
    }
  }
  if (items->count == 0) {
    page_line(&page,
              {obstacle ? text_format(arena, "Nothing is recorded: %s", obstacle)
               : !policy_flag(history->plan->policy, KEY_HISTORY_ENABLED)
                   ? "Nothing is recorded: policy.history.enabled is false"
               : self->paths.count > 0 ? "No command has changed that"
                                       : text_format(arena, "No command has changed %s%s",
                                                     history->plan->workspace->path, history_hint(history->plan))});
    value_set_string(arena, self->report, "summary", text_trimmed(arena, page_text(arena, page.lines)));
  } else if (older > 0) {
    page_line(&page, {text_format(arena, "and %ld older; --limit lists more", older), "faint"});
  }
  value_set(arena, self->report, "entries", items);
  value_set_number(arena, self->report, "older", (double)older);
  add_gaps(self, &page);
  buffer_add(&self->text, page_text(arena, page.lines));
  return true;
}

/* A git directory is one line, unless a path was asked for. */
static struct differences differences_of(struct inquiry *self, const struct deltas *deltas) {
  struct differences rows = {0};
  list_each(delta, deltas) {
    size_t git = self->paths.count > 0 ? 0 : git_directory_length(delta->path);
    struct difference *last = rows.count > 0 ? &rows.items[rows.count - 1] : NULL;
    const struct delta *next = delta + 1 < delta_end ? delta + 1 : NULL;
    bool implied = !kept_is_file(&delta->old) && !kept_is_file(&delta->new) &&
                   delta->old.form != delta->new.form &&next &&path_contains(delta->path, next->path);
    if (git > 0 && last && last->fold && path_contains(last->path, delta->path)) {
      last->count++;
    } else if (git > 0) {
      list_push(self->arena, &rows,
                (struct difference){text_slice(self->arena, delta->path, git), .fold = "git", .count = 1});
    } else if (!implied) {
      list_push(self->arena, &rows, delta_difference(delta));
    }
  }
  return rows;
}

static bool print_side(struct inquiry *self, const struct deltas *deltas, struct failure *why) {
  const struct kept *side = deltas->count != 1              ? NULL
                            : self->flags->before.count > 0 ? &deltas->items->old
                                                            : &deltas->items->new;
  self->raw = true;
  if (!side || self->paths.count != 1) {
    return fail(why, "--before and --after need an entry, and one file that it changed");
  }
  if (!kept_has_content(side)) {
    return fail(why, "no content was kept of %s (%s)", deltas->items->path,
                side->gap                   ? gap_reason(side->gap)
                : side->form == FORM_ABSENT ? "it did not exist"
                                            : "it was no file");
  }
  if (self->editor.asked && side->size > LARGEST_IN_DIFF) {
    return fail(why, "too large to show, %llu bytes", (unsigned long long)side->size);
  }
  return pack_read(&self->history.store.pack, side, &self->text) || fail_errno(why, "cannot read the history");
}

static bool show(struct inquiry *self, const struct history_entry *entry, struct failure *why) {
  struct arena *arena = self->arena;
  struct deltas deltas = entry_deltas(&self->history, entry, &self->paths);
  struct review review = history_review(&self->history);
  struct differences rows = differences_of(self, &deltas), files = {0};
  struct buffer patch = {.arena = arena};
  struct page page = page_new(arena);
  if (self->flags->before.count + self->flags->after.count > 0) {
    return print_side(self, &deltas, why);
  }
  struct differences joined = differences_of(self, &deltas);
  review_join_renames(&review, &joined);
  const struct value *changes = review_listing(&review, &joined), *lines = review_page(&review, changes);
  value_set(arena, self->report, "entry", describe(self, entry, &deltas));
  value_set(arena, self->report, "changes", changes);
  value_set(arena, self->report, "page", self->editor.asked ? lines : NULL);
  add_heading(&page, value_get(self->report, "entry"));
  buffer_add(&self->text, text_format(arena, "%s\n%s", page_text(arena, page.lines), page_text(arena, lines)));
  list_each(row, &rows) {
    if (!row->fold && !row->uncovered && row->old.size <= LARGEST_IN_DIFF && row->new.size <= LARGEST_IN_DIFF) {
      list_push(arena, &files, *row);
    }
  }
  if (self->flags->list.count > 0) {
    return true;
  }
  if (!review_patch(&review, &files, &patch, why)) {
    return false;
  }
  value_set_string(arena, self->report, "diff", buffer_text(&patch));
  patch = isatty(STDOUT_FILENO) ? review_inert_patch(arena, &patch) : patch;
  buffer_add(&self->text, patch.length > 0 ? "\n" : "");
  buffer_append(&self->text, buffer_text(&patch), patch.length);
  return true;
}

bool inquiry_show(struct inquiry *self, struct failure *why) {
  if (!history_open(&self->history, self->history.plan, why)) {
    return false;
  }
  if (!self->id) {
    return self->flags->before.count + self->flags->after.count > 0 ? print_side(self, &(struct deltas){0}, why)
                                                                    : list(self, why);
  }
  const struct history_entry *entry = history_find(&self->history, self->id, why);
  return entry && show(self, entry, why);
}
