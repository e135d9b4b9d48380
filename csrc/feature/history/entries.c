#include "feature/history/entries.h"

#include "app/invocation.h"
#include "base/path.h"
#include "config/json_read.h"
#include "feature/history/client.h"
#include "feature/history/prune.h"
#include "feature/history/rules.h"
#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>

enum { LONGEST_LABEL = 100 };

void history_tell(void *arena, const char *text) {
  complain(arena, 0, text);
}

static int compare_ends(const void *a, const void *b) {
  size_t first = ((const struct history_entry *)a)->last, second = ((const struct history_entry *)b)->last;
  return (first > second) - (first < second);
}

static void gather_entries(struct history *self) {
  struct arena *arena = self->plan->arena;
  long highest = 0;
  for (size_t i = 0; i < self->records.count; i++) {
    const struct log_record *record = &self->records.items[i];
    size_t at = record->number > highest || record->number < 0 ? 0 : self->entries.count;
    while (at > 0 && self->entries.items[at - 1].number != record->number) {
      at--;
    }
    if (at == 0) {
      const struct value *cause = NULL;
      (void)json_read(arena, record->cause, &cause, NULL, &(struct failure){0}); /* the changes matter more */
      list_push(arena, &self->entries, (struct history_entry){record->number, .cause = cause, .first = i});
      at = self->entries.count;
    }
    struct history_entry *entry = &self->entries.items[at - 1];
    entry->time = record->time;
    entry->finished = record->finished;
    entry->shared |= record->shared;
    entry->last = i;
    highest = record->number > highest ? record->number : highest;
  }
  if (self->entries.count > 0) {
    qsort(self->entries.items, self->entries.count, sizeof *self->entries.items, compare_ends);
  }
}

bool history_reload(struct history *self, struct failure *why) {
  const struct plan *plan = self->plan;
  history_close(self);
  *self = (struct history){plan};
  if (!store_open(&self->store, plan->arena, history_directory(plan), false, why) ||
      !store_records(&self->store, plan->arena, &self->records, why)) {
    return false;
  }
  gather_entries(self);
  return true;
}

bool history_open(struct history *self, const struct plan *plan, struct failure *why) {
  *self = (struct history){plan};
  if (*file_text(plan->arena, path_join(plan->arena, history_directory(plan), RUNNING_FILE), 1 << 20, "")) {
    struct recording look = recording_new(plan, value_map(plan->arena), history_tell, plan->arena);
    look.flags = BEGIN_LOOKS;
    if (!recording_begin(&look, why)) {
      return fail(why, "what the last command changed cannot be recorded yet: %s", why->message);
    }
    descriptor_close(&look.socket);
  }
  return history_reload(self, why);
}

void history_close(struct history *self) {
  if (self->store.arena) {
    store_close(&self->store);
  }
}

const struct history_entry *history_find(const struct history *self, const char *id, struct failure *why) {
  long number = entry_number(id);
  list_each(entry, &self->entries) {
    if (entry->number == number) {
      return entry;
    }
  }
  bool pruned = number > 0 && (uint64_t)number <= self->store.tally.entries;
  fail(why,
       pruned ? "entry %s has been dropped, to keep within policy.history.days and policy.history.size"
              : "this project's history has no entry %s; `flemma-sandbox history` lists those that it has",
       id);
  return NULL;
}

bool is_among(const struct strings *paths, const char *path) {
  list_each(each, paths) {
    if (!**each || path_contains(*each, path)) {
      return true;
    }
  }
  return paths->count == 0;
}

bool kept_equal(const struct pack *pack, const struct kept *a, const struct kept *b) {
  if (a->form != b->form || a->mode != b->mode) {
    return false;
  }
  return !kept_is_file(a) || (a->gap || b->gap ? a->stamp && a->stamp == b->stamp : pack_equal(pack, a, b));
}

/* The log's bytes are in one piece, so the later of two deltas has the higher address. */
static int compare_deltas(const void *a, const void *b) {
  const char *first = ((const struct delta *)a)->path, *second = ((const struct delta *)b)->path;
  int order = path_compare(first, second);
  return order ? order : (first > second) - (first < second);
}

struct deltas entry_deltas(const struct history *self, const struct history_entry *entry, const struct strings *paths) {
  struct deltas all = {0};
  for (size_t i = entry->first; i <= entry->last; i++) {
    struct cursor body = self->records.items[i].body;
    for (struct delta delta; self->records.items[i].number == entry->number && delta_read(&body, &delta);) {
      if (is_among(paths, delta.path)) {
        list_push(self->plan->arena, &all, delta);
      }
    }
  }
  if (entry->first == entry->last || all.count == 0) {
    return all;
  }
  qsort(all.items, all.count, sizeof *all.items, compare_deltas);
  struct deltas net = {all.items};
  for (size_t i = 0; i < all.count; i++) {
    struct delta delta = all.items[i];
    while (i + 1 < all.count && text_equal(all.items[i + 1].path, delta.path)) {
      delta.new = all.items[++i].new;
    }
    if (!kept_equal(&self->store.pack, &delta.old, &delta.new)) {
      net.items[net.count++] = delta;
    }
  }
  return net;
}

const char *entry_label(struct arena *arena, const struct history_entry *entry) {
  const char *command = value_get_string(entry->cause, "command"), *tool = value_get_string(entry->cause, "tool");
  const char *agent = value_get_string(entry->cause, "agent");
  const char *label = agent && !tool ? text_format(arena, "agent %s", agent)
                      : !command     ? "(outside the sandbox)"
                      : tool         ? text_format(arena, "%s: %s", tool, command)
                                     : command;
  size_t line = strcspn(label, "\n"), length = line < LONGEST_LABEL ? line : LONGEST_LABEL;
  while (length > 0 && (label[length] & 0xc0) == 0x80) {
    length--;
  }
  return text_format(arena, "%s%s", text_inert(arena, label, length), label[length] ? " ..." : "");
}

/* A version's sum is its content's place in the pack, plus one. */
static struct version side_of(const struct kept *kept) {
  struct version version = kept_version(kept);
  version.sum = kept_has_content(kept) ? kept->content + 1 : 0;
  return version;
}

struct difference delta_difference(const struct delta *delta) {
  enum gap gap = delta->old.gap ? delta->old.gap : delta->new.gap;
  return (struct difference){delta->path, side_of(&delta->old), side_of(&delta->new),
                             .uncovered = gap ? gap_reason(gap) : NULL};
}

static bool read_side(void *context, const char *path, const struct version *version, bool is_new,
                      struct buffer *contents) {
  const struct history *self = context;
  (void)path, (void)is_new;
  errno = ENOENT;
  return version->sum &&
         pack_read(&self->store.pack, &(struct kept){version->size, .content = version->sum - 1}, contents);
}

static bool exists(void *context, const char *path) {
  const struct history *self = context;
  return catalog_find(&self->store.catalog, path);
}

struct review history_review(const struct history *self) {
  return (struct review){self->plan, self->store.path, "before", "after", read_side, exists, (void *)self};
}
