/* Planning an undo: each chosen change is taken back in turn, from the latest, on top of what the workspace has now. */
#include "feature/history/reversal.h"

#include "base/path.h"
#include "feature/history/coverage.h"
#include "plan/programs.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_MERGED = 16 << 20 };

bool undo_selects(const struct undo *self, long number) {
  list_each(each, &self->request->numbers) {
    if (*each == number) {
      return true;
    }
  }
  return false;
}

struct reversal *undo_find(struct undo *self, const char *path) {
  return lookup_find(self->arena, &self->lookup, self, path);
}

static struct kept state_of(const struct undo *self, const char *path) {
  const struct catalog_node *node = catalog_find(&self->history->store.catalog, path);
  return node ? node->kept : KEPT_ABSENT;
}

/* It lasts until the next is added. */
static struct reversal *item_for(struct undo *self, const char *path) {
  if (!undo_find(self, path)) {
    struct kept now = state_of(self, path);
    list_push(self->arena, self, (struct reversal){path, now, {now}});
  }
  return undo_find(self, path);
}

bool side_read(const struct undo *self, const struct side *side, struct buffer *contents) {
  if (side->text) {
    buffer_append(contents, buffer_text(side->text), side->text->length);
  }
  return side->text || pack_read(&self->history->store.pack, &side->kept, contents);
}

static bool same_content(const struct undo *self, const char *path, const struct side *a, const struct side *b) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct buffer first = {.arena = &scratch}, second = {.arena = &scratch};
  bool stored = !a->text && !b->text, is_index = is_git_index(path);
  if (stored && pack_equal(&self->history->store.pack, &a->kept, &b->kept)) {
    return true;
  }
  if ((stored && !is_index) || !side_read(self, a, &first) || !side_read(self, b, &second)) {
    return false;
  }
  return is_index
             ? git_index_same_meaning(&first, &second)
             : first.length == second.length && memcmp(buffer_text(&first), buffer_text(&second), first.length) == 0;
}

static bool sides_match(const struct undo *self, const char *path, const struct side *a, const struct side *b) {
  return kept_has_content(&a->kept) && kept_has_content(&b->kept)
             ? a->kept.form == b->kept.form && a->kept.mode == b->kept.mode && same_content(self, path, a, b)
             : kept_equal(&self->history->store.pack, &a->kept, &b->kept);
}

bool side_matches(const struct undo *self, const char *path, const struct side *side, const struct kept *kept) {
  return sides_match(self, path, side, &(struct side){*kept});
}

bool reversal_acts(const struct undo *self, const struct reversal *item) {
  return !item->held && (item->want.text || !kept_equal(&self->history->store.pack, &item->now, &item->want.kept));
}

void reversal_drop(struct reversal *item) {
  *item = (struct reversal){item->path, item->now, {item->now}};
}

void reversal_hold(struct reversal *item, const char *reason) {
  reversal_drop(item);
  item->held = reason;
}

static void meet_conflict(struct undo *self, struct reversal *item, const struct side *old, const char *what) {
  if (self->request->force) {
    item->want = *old;
    return;
  }
  reversal_hold(item, text_format(self->arena, "%s; forcing the undo overrides that", what));
  item->conflict = true;
}

/* Three files: what it has now, what the change left, and what the change found. */
static void merge(struct undo *self, struct reversal *item, const struct side *new, const struct side *old) {
  struct side *want = &item->want;
  uint16_t mode = want->kept.mode == new->kept.mode ? old->kept.mode : want->kept.mode;
  if (same_content(self, item->path, want, new) || same_content(self, item->path, want, old)) {
    *want = *old;
  } else if (!same_content(self, item->path, old, new)) {
    cleanup_arena struct arena scratch = arena_scratch(self->arena);
    struct buffer base = {.arena = &scratch}, ours = base, theirs = base;
    struct buffer *merged = arena_new(self->arena, struct buffer);
    struct review review = history_review(self->history);
    struct failure why = {""};
    merged->arena = self->arena;
    bool can = git_directory_length(item->path) == 0 && want->kept.size <= LARGEST_MERGED &&
               new->kept.size <= LARGEST_MERGED && old->kept.size <= LARGEST_MERGED &&side_read(self, new, &base) &&
               side_read(self, want, &ours) && side_read(self, old, &theirs);
    enum merge_result result = can ? review_merge(&review, &base, &ours, &theirs, merged, &why) : MERGE_BINARY;
    if (result == MERGE_FAILED && program_on_path(review.plan, "git")) {
      self->trouble = text_format(self->arena, "cannot merge %s: %s", item->path, why.message);
    }
    if (result != MERGE_CLEAN) {
      meet_conflict(self, item, old,
                    result == MERGE_CONFLICT ? "it has been edited since, in the same lines"
                    : result == MERGE_BINARY ? "it has changed since"
                                             : text_format(self->arena, "it has changed since, and %s", why.message));
      return;
    }
    *want = (struct side){
        {merged->length, .form = FORM_FILE, .by_command = want->kept.by_command || old->kept.by_command}, merged};
    item->merged = true;
  }
  want->kept.mode = mode;
}

static bool is_mergeable(const struct kept *kept) {
  return kept->form == FORM_FILE && !kept->gap;
}

static void take_back(struct undo *self, const struct delta *delta, const struct buffer *text) {
  struct reversal *item = item_for(self, delta->path);
  struct side old = {delta->old, text}, new = {delta->new};
  const struct kept *now = &item->want.kept;
  old.kept.size = text ? text->length : old.kept.size;
  bool only_mode = kept_is_directory(now) && kept_is_directory(&old.kept);
  if (item->held || sides_match(self, item->path, &item->want, &old)) {
    return;
  }
  if (only_mode) {
    item->want.kept.mode = now->mode == new.kept.mode || self->request->force ? old.kept.mode : now->mode;
  } else if (sides_match(self, item->path, &item->want, &new) ||
             (kept_is_directory(now) && kept_is_directory(&new.kept)) || item->now.gap) {
    item->want = old; /* over a gap it is refused in the end, for the right reason */
  } else if (is_mergeable(now) && is_mergeable(&old.kept) && is_mergeable(&new.kept)) {
    merge(self, item, &new, &old);
  } else {
    meet_conflict(self, item, &old, now->form == FORM_ABSENT ? "it has been deleted since" : "it has changed since");
  }
}

/* A command may have planted it, and had it set aside in a later entry. */
static const char *guard_on(const struct undo *self, const struct reversal *item) {
  const struct plan *plan = self->history->plan;
  struct review review = history_review(self->history);
  struct difference difference = delta_difference(&(struct delta){item->path, item->now, item->want.kept});
  if (git_directory_length(item->path) == 0) {
    review_judge_path(plan, &difference);
    const struct rule *rule =
        difference.refusal ? plan_judge(plan, path_join(self->arena, plan->workspace->path, item->path)).rule : NULL;
    difference.guard = rule && rule_has(rule, TRAIT_RUNS_LATER) ? difference.refusal : difference.guard;
    difference.refusal = NULL;
  }
  review_judge_repository(&review, &difference);
  return difference.guard;
}

/* Of a directory that could not be read, what was known can still come back. */
static bool lacks_content(const struct kept *kept) {
  return kept->form == FORM_UNKNOWN || (kept->gap && (kept_is_file(kept) || kept->gap <= GAP_HIDDEN));
}

/* Why a path cannot be written; or NULL. */
static const char *cause_to_stay(const struct undo *self, const struct reversal *item) {
  const struct kept *now = &item->now, *want = &item->want.kept;
  bool only_mode = kept_is_directory(now) && kept_is_directory(want);
  if (!only_mode && lacks_content(want)) {
    return text_format(self->arena, "undo did not cover it (%s)", gap_reason(want->gap));
  }
  if (!only_mode && now->gap) {
    return text_format(self->arena, "undo does not cover what is there now (%s), and never deletes that",
                       gap_reason(now->gap));
  }
  if (strings_contain(&self->request->unsaved, item->path)) {
    return "it has unsaved edits; write or drop them first";
  }
  const char *guard = want->by_command && kept_is_file(want) && !self->request->force ? guard_on(self, item) : NULL;
  return guard ? text_format(self->arena,
                             "a command made that version, and it is guarded (%s); forcing the undo writes it", guard)
               : NULL;
}

static bool is_excluded_or_absent(const struct kept *kept) {
  return kept->gap == GAP_EXCLUDED || kept->form == FORM_ABSENT;
}

static void hold_what_must_stay(struct undo *self, struct reversal *item) {
  bool excluded = is_excluded_or_absent(&item->now) && is_excluded_or_absent(&item->want.kept);
  const char *cause = excluded ? NULL : cause_to_stay(self, item);
  if (excluded || cause) {
    reversal_hold(item, cause);
    item->excluded = excluded;
  }
}

static int compare_items(const void *a, const void *b) {
  return path_compare(((const struct reversal *)a)->path, ((const struct reversal *)b)->path);
}

static void sort_items(struct undo *self) {
  if (self->count > 0) {
    qsort(self->items, self->count, sizeof *self->items, compare_items);
  }
  self->lookup = (struct lookup){0};
}

static const char *parent_of(struct arena *arena, const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? text_slice(arena, path, (size_t)(slash - path)) : NULL;
}

/* The mode that a directory had when it was last seen. */
static uint16_t last_mode(const struct undo *self, const char *path) {
  const struct log_records *records = &self->history->records;
  for (size_t i = records->count; i-- > 0;) {
    struct cursor body = records->items[i].body;
    for (struct delta delta; delta_read(&body, &delta);) {
      if (kept_is_directory(&delta.old) && text_equal(delta.path, path)) {
        return delta.old.mode;
      }
    }
  }
  return S_IRWXU;
}

/* Sees to it that the path has a directory to be in. Returns what is in the way, or NULL. */
static const char *make_way(struct undo *self, const char *path) {
  const char *above = parent_of(self->arena, path), *obstacle = above ? make_way(self, above) : NULL;
  if (!above || obstacle) {
    return obstacle;
  }
  struct reversal *parent = item_for(self, above);
  if (parent->want.kept.form == FORM_ABSENT && !parent->held) {
    parent->want.kept = kept_is_directory(&parent->now)
                            ? parent->now
                            : (struct kept){.form = FORM_DIRECTORY, .mode = last_mode(self, above)};
  }
  parent->on_the_way = true;
  return !kept_is_directory(&parent->want.kept) ? text_format(self->arena, "%s is no longer a directory", above)
         : parent->now.gap && kept_is_directory(&parent->now)
             ? text_format(self->arena, "undo does not cover %s (%s)", above, gap_reason(parent->now.gap))
             : NULL;
}

static bool is_emptied(struct undo *self, const struct reversal *item) {
  const struct catalog_node *node = catalog_find(&self->history->store.catalog, item->path);
  for (uint32_t i = 0; i < node->count; i++) {
    const struct reversal *child = undo_find(self, path_join(self->arena, item->path, node->children[i]->name));
    if (!child || child->want.kept.form != FORM_ABSENT) {
      return false;
    }
  }
  return true;
}

/* A directory stays while anything stays in it, and nothing goes into one that is not there. */
static void mind_directories(struct undo *self) {
  for (size_t i = self->count; i-- > 0;) {
    struct reversal *item = &self->items[i];
    if (kept_is_directory(&item->now) && !kept_is_directory(&item->want.kept) && !is_emptied(self, item)) {
      reversal_hold(item, item->want.kept.form == FORM_ABSENT ? NULL : "the directory in its place is not empty");
    }
  }
  for (size_t i = 0, count = self->count; i < count; i++) {
    const struct reversal *item = &self->items[i];
    if (!reversal_acts(self, item)) {
      continue;
    }
    const char *above = parent_of(self->arena, item->path);
    if (item->want.kept.form == FORM_ABSENT && above) {
      item_for(self, above)->on_the_way = true;
    } else if (above) {
      const char *obstacle = make_way(self, item->path);
      if (obstacle) {
        reversal_hold(&self->items[i], obstacle);
      }
    }
  }
  sort_items(self);
}

static bool take_back_text(struct undo *self, struct failure *why) {
  const struct undo_request *request = self->request;
  const struct history_entry *entry =
      history_find(self->history, entry_id(self->arena, request->numbers.items[0]), why);
  struct deltas deltas = entry ? entry_deltas(self->history, entry, &request->paths) : (struct deltas){0};
  if (deltas.count != 1 || deltas.items->old.form != FORM_FILE || deltas.items->new.form != FORM_FILE ||
      deltas.items->old.gap || deltas.items->new.gap) {
    return entry && fail(why, "only a text file that the entry changed has hunks");
  }
  deltas.items->old.mode = deltas.items->new.mode;
  deltas.items->old.by_command |= deltas.items->new.by_command;
  take_back(self, deltas.items, request->text);
  return true;
}

bool undo_plan(struct undo *self, struct failure *why) {
  const struct undo_request *request = self->request;
  const struct log_records *records = &self->history->records;
  if (request->text && !take_back_text(self, why)) {
    return false;
  }
  for (size_t i = records->count; !request->text && i-- > 0;) {
    struct cursor body = records->items[i].body;
    bool selected = undo_selects(self, records->items[i].number);
    for (struct delta delta; selected && delta_read(&body, &delta);) {
      if (is_among(&request->paths, delta.path)) {
        take_back(self, &delta, NULL);
      }
    }
    if (body.bad) {
      return fail(why, "entry %s is damaged", entry_id(self->arena, records->items[i].number));
    }
  }
  sort_items(self);
  list_each(item, self) {
    if (reversal_acts(self, item)) {
      hold_what_must_stay(self, item);
    }
  }
  undo_mind_repositories(self);
  mind_directories(self);
  return !self->trouble || fail(why, "nothing was undone: %s", self->trouble);
}
