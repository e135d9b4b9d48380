#include "feature/history/choice.h"

#include "feature/history/rules.h"
#include "report/page.h"

#include <stdlib.h>

static const struct history_entry *latest(const struct inquiry *inquiry, const struct strings *paths) {
  const struct history *history = &inquiry->history;
  for (size_t i = history->entries.count; i-- > 0;) {
    const struct history_entry *entry = &history->entries.items[i];
    if (entry->number > 0 && (paths->count == 0 || entry_deltas(history, entry, paths).count > 0)) {
      return entry;
    }
  }
  return NULL;
}

static size_t line_start(const struct buffer *text, unsigned long line) {
  size_t at = 0;
  for (; line > 0 && at < text->length; at++) {
    line -= text->bytes[at] == '\n';
  }
  return at;
}

/* "START,COUNT" in a hunk's heading, as the bytes of those lines. */
static const char *read_range(const char *heading, const struct buffer *text, size_t *from, size_t *to) {
  char *rest = NULL;
  unsigned long start = strtoul(heading, &rest, 10), count = *rest == ',' ? strtoul(rest + 1, &rest, 10) : 1;
  start -= count > 0; /* an empty range names the line before it */
  *from = line_start(text, start);
  *to = line_start(text, start + count);
  return rest;
}

/* The file as the entry left it, but for one hunk of the diff that `history` shows. */
static const struct buffer *without_hunk(struct inquiry *inquiry, const struct history_entry *entry, const char *number,
                                         struct failure *why) {
  struct arena *arena = inquiry->arena;
  const struct pack *pack = &inquiry->history.store.pack;
  struct deltas deltas = entry_deltas(&inquiry->history, entry, &inquiry->paths);
  struct review review = history_review(&inquiry->history);
  struct buffer patch = {.arena = arena}, old = patch, new = patch, *result = arena_new(arena, struct buffer);
  if (deltas.count != 1 || !kept_has_content(&deltas.items->old) || !kept_has_content(&deltas.items->new)) {
    fail(why, "--hunk needs one file that the entry changed; name it after --");
    return NULL;
  }
  struct difference difference = delta_difference(deltas.items);
  if (!review_patch(&review, &(struct differences){&difference, 1}, &patch, why) ||
      !((pack_read(pack, &deltas.items->old, &old) && pack_read(pack, &deltas.items->new, &new)) ||
        fail_errno(why, "cannot read the history"))) {
    return NULL;
  }
  char *rest = NULL;
  long wanted = strtol(number, &rest, 10), count = 0;
  const char *at = buffer_text(&patch), *end = at + patch.length, *heading = NULL;
  while ((at = memmem(at, (size_t)(end - at), "\n@@ -", strlen("\n@@ -")))) {
    at += strlen("\n@@ -");
    heading = ++count == wanted && !*rest ? at : heading;
  }
  if (!heading) {
    fail(why, "there is no hunk %s; the diff of %s has %ld", number, deltas.items->path, count);
    return NULL;
  }
  size_t old_from, old_to, new_from, new_to;
  read_range(read_range(heading, &old, &old_from, &old_to), &new, &new_from, &new_to);
  result->arena = arena;
  buffer_append(result, buffer_text(&new), new_from);
  buffer_append(result, buffer_text(&old) + old_from, old_to - old_from);
  buffer_append(result, buffer_text(&new) + new_to, new.length - new_to);
  return result;
}

static const struct history_entry *first_chosen(const struct inquiry *inquiry, struct failure *why) {
  const struct history *history = &inquiry->history;
  const char *since = option_value(&inquiry->flags->since), *id = since ? since : inquiry->id;
  const char *call = value_get_string(inquiry->editor.asked, "call"), *obstacle = history_obstacle(history->plan);
  if (since && (inquiry->id || inquiry->flags->hunk.count > 0)) {
    fail(why, "--since takes the place of an entry, and has no hunks");
    return NULL;
  }
  const struct history_entry *entry = id ? history_find(history, id, why) : latest(inquiry, &inquiry->paths);
  if (!entry && !id) {
    fail(why, "there is nothing to undo: %s",
         obstacle ? obstacle
                  : text_format(inquiry->arena, "no command has changed %s%s",
                                inquiry->paths.count > 0 ? strings_join(inquiry->arena, &inquiry->paths, " or ")
                                                         : history->plan->workspace->path,
                                history->entries.count > 0 ? "" : history_hint(history->plan)));
  }
  const char *recorded = entry ? value_get_string(entry->cause, "call") : NULL;
  const char *label = value_get_string(inquiry->editor.asked, "label"); /* chats reuse ids, and travel */
  if (entry && call &&
      !(recorded && text_equal(recorded, call) && (!label || text_after(label, page_field(entry->cause, "command"))))) {
    fail(why, "that call is not in this project's history");
    return NULL;
  }
  return entry;
}

/* Enough to do the same again. A hunk is written in one step, so that is never needed. */
static struct value *encode(struct arena *arena, const struct undo_request *request) {
  struct value *encoded = value_map(arena), *numbers = value_list(arena);
  list_each(number, &request->numbers) {
    value_append(arena, numbers, value_number(arena, (double)*number));
  }
  value_set(arena, encoded, "entries", request->text ? NULL : numbers);
  value_set(arena, encoded, "paths", value_from_strings(arena, request->paths.items));
  value_set_boolean(arena, encoded, "force", request->force);
  return encoded;
}

/* What the interrupted one did is taken back too, so that every path starts from where it was. */
static void finish(struct arena *arena, const struct history_entry *interrupted, struct undo_choice *choice) {
  struct undo_request *request = &choice->request;
  const struct value *earlier = value_get(interrupted->cause, "undo");
  *request = (struct undo_request){.paths = value_to_strings(arena, value_get_items(earlier, "paths")),
                                   .unsaved = request->unsaved,
                                   .force = request->force || value_get_boolean(earlier, "force")};
  list_each(number, value_get_items(earlier, "entries")) {
    list_push(arena, &request->numbers, (long)number->value->number);
  }
  choice->continues = interrupted->number;
  list_push(arena, &request->numbers, interrupted->number);
  choice->cause = interrupted->cause;
  choice->what = text_format(arena, "what was left of `%s`", entry_label(arena, interrupted));
}

bool undo_choose(struct inquiry *inquiry, struct undo_choice *choice, struct failure *why) {
  struct arena *arena = inquiry->arena;
  const struct history_entry *entry = first_chosen(inquiry, why);
  const char *hunk = option_value(&inquiry->flags->hunk);
  bool since = inquiry->flags->since.count > 0;
  struct undo_request *request = &choice->request;
  *choice =
      (struct undo_choice){{.paths = inquiry->paths,
                            .text = value_get_boolean(inquiry->editor.asked, "hunks") ? &inquiry->editor.content : NULL,
                            .unsaved = value_to_strings(arena, value_get_items(inquiry->editor.asked, "unsaved")),
                            .force = inquiry->flags->force.count > 0}};
  if (!entry || (hunk && !(request->text = without_hunk(inquiry, entry, hunk, why)))) {
    return false;
  }
  const char *id = entry_id(arena, entry->number), *paths = strings_join(arena, &inquiry->paths, " ");
  if (inquiry->paths.count > 0 && !since && entry_deltas(&inquiry->history, entry, &inquiry->paths).count == 0) {
    return fail(why, "entry %s did not change %s", id, paths);
  }
  list_each(each, &inquiry->history.entries) {
    bool later = each > entry || (entry->number > 0 && each->number > entry->number); /* to end, or to begin */
    if (each == entry || (since && later && each->number > 0)) {
      list_push(arena, &request->numbers, each->number);
    }
  }
  const char *command = text_format(arena, "undo %s%s%s%s%s", since ? "--since " : "", id,
                                    request->text ? " (a hunk)" : "", *paths ? " -- " : "", paths);
  const struct history_entry *last = latest(inquiry, &(struct strings){0});
  bool is_latest = !inquiry->id && !since && entry == last;
  if (last && !last->finished && value_get(value_get(last->cause, "undo"), "entries") && !request->text &&
      (is_latest || text_equal(command, page_field(last->cause, "command")))) {
    finish(arena, last, choice);
    return true;
  }
  struct value *cause = value_map(arena);
  value_set_string(arena, cause, "command", command);
  value_set(arena, cause, "undo", encode(arena, request));
  choice->cause = cause;
  choice->what =
      text_format(arena, "%sentry %s (%s)%s",
                  request->text ? "a hunk of "
                  : *paths      ? "part of "
                                : "",
                  id, entry_label(arena, entry), since && request->numbers.count > 1 ? " and all since" : "");
  return true;
}
