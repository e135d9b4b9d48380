#include "feature/stage/changes.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/stage/bases.h"
#include "feature/stage/commits.h"
#include "feature/stage/ignored.h"
#include "feature/stage/merge.h"

#include <fcntl.h>
#include <stdlib.h>

static int compare_to_item(const void *path, const void *item) {
  return path_compare(path, ((const struct item *)item)->base.path);
}

struct item *changes_item(const struct changes *changes, const char *path) {
  const struct items *items = &changes->scanned;
  return items->items ? bsearch(path, items->items, items->count, sizeof(struct item), compare_to_item) : NULL;
}

static bool read_side(void *context, const char *path, const struct version *version, bool is_new,
                      struct buffer *contents) {
  const struct changes *changes = context;
  const struct item *item = is_new ? changes_item(changes, path) : NULL;
  struct spot spot = item && item->merged ? (struct spot){AT_FDCWD, item->merged}
                                          : tree_spot(is_new ? &changes->stage->upper : &changes->stage->real, path);
  return spot_read(spot, version->form, SIZE_MAX, contents);
}

static bool is_on_either_side(void *context, const char *path) {
  struct stage *stage = ((const struct changes *)context)->stage;
  return spot_look(tree_spot(&stage->upper, path)).form != FORM_ABSENT ||
         spot_look(tree_spot(&stage->real, path)).form != FORM_ABSENT;
}

struct review changes_review(struct changes *changes) {
  const struct stage *stage = changes->stage;
  return (struct review){stage->plan, stage->path, "real", "staged", read_side, is_on_either_side, changes};
}

struct difference change_difference(const struct change *change) {
  return (struct difference){change->path,
                             change->item->real,
                             change->item->staged,
                             .id = change->id,
                             .conflict = change->conflict,
                             .runs = change->runs,
                             .guard = change->guard,
                             .refusal = change->refusal,
                             .within = change->ignored ? "" : change->fold,
                             .merged = change->item->merged,
                             .warning = change->warning};
}

struct difference row_difference(const struct row *row) {
  if (!row->folded) {
    return change_difference(row->members.items[0]);
  }
  struct difference fold = {row->path, .id = row->id, .fold = row->path ? "git" : "ignored",
                            .count = row->members.count};
  list_each(member, &row->members) {
    fold.conflict |= (*member)->conflict;
    fold.runs = fold.runs ? fold.runs : (*member)->runs;
    fold.guard = fold.guard ? fold.guard : (*member)->guard;
    fold.refusal = fold.refusal ? fold.refusal : (*member)->refusal;
    fold.warning = fold.warning ? fold.warning : (*member)->warning;
  }
  return fold;
}

static void judge(const struct review *review, struct change *change) {
  struct difference difference = change_difference(change);
  difference.refusal = change->item->trouble;
  review_judge_path(review->plan, &difference);
  review_judge_repository(review, &difference);
  change->runs = difference.runs;
  change->guard = difference.guard;
  change->refusal = difference.refusal;
}

/* Whether only the real project has moved, and the stage still has what it started from. */
static bool is_untouched(const struct items *items, const struct item *item) {
  if (item->base.doubtful || !versions_equal(&item->staged, &item->base.real)) {
    return false;
  }
  if (item->staged.form == FORM_ABSENT) { /* but a new file does stand in the way of deleting its directory */
    return item->parent == NO_PARENT || is_directory(&items->items[item->parent].staged);
  }
  return !is_directory(&item->staged) || is_directory(&item->real);
}

static bool is_conflict(const struct item *item) {
  if (item->real.form == FORM_ABSENT && is_directory(&item->staged)) {
    return false;
  }
  if (is_directory(&item->real) && !is_directory(&item->staged)) {
    return item->base.doubtful || !is_directory(&item->base.real);
  }
  return item->base.doubtful || !versions_equal(&item->real, &item->base.real);
}

/* Whether the item is an index, and means on one side what it did in the baseline. */
static bool index_is_like_base(struct stage *stage, const struct item *item, struct tree *side) {
  return is_git_index(item->base.path) && !item->base.doubtful &&
         indexes_alike(stage->arena, tree_spot(side, item->base.path), base_spot(stage, &item->base.real));
}

static bool is_refreshed_index(struct stage *stage, const struct item *item) {
  const char *path = item->base.path;
  return is_git_index(path) && item->real.form == FORM_FILE &&
         (index_is_like_base(stage, item, &stage->upper) ||
          indexes_alike(stage->arena, tree_spot(&stage->upper, path), tree_spot(&stage->real, path)));
}

static struct change describe(struct changes *changes, struct item *item, struct change *parent) {
  struct stage *stage = changes->stage;
  struct review review = changes_review(changes);
  const char *path = item->base.path;
  const unsigned long long facts[] = {item->staged.form, item->staged.mode, item->staged.stamp,
                                      item->real.form,   item->real.mode,   item->real.stamp};
  struct sha256 hash = sha256_start();
  sha256_add(&hash, facts, sizeof facts);
  sha256_add(&hash, path, strlen(path));
  struct change change = {.path = path,
                          .item = item,
                          .parent = parent,
                          .fold = git_directory_of(stage->arena, path),
                          .conflict = is_conflict(item) && !index_is_like_base(stage, item, &stage->real),
                          .id = sha256_finish(&hash)};
  if (change.conflict && !change.fold) {
    merge_item(&review, stage, item);
    change.conflict = !item->merged;
  }
  judge(&review, &change);
  if (parent && (change_makes_directory(parent) ? parent->item->real.form : parent->item->staged.form) == FORM_ABSENT) {
    parent->implied = !parent->conflict && !parent->guard;
  }
  return change;
}

bool changes_find(struct stage *stage, struct changes *changes, struct failure *why) {
  struct items *items = &changes->scanned;
  *changes = (struct changes){.stage = stage};
  if (!scan_items(stage, items, why)) {
    return false;
  }
  /* Sized once, because changes point at one another. */
  changes->items = arena_alloc(stage->arena, (items->count + 1) * sizeof *changes->items);
  struct change **change_of = arena_alloc(stage->arena, (items->count + 1) * sizeof(struct change *));
  for (size_t i = 0; i < items->count; i++) {
    struct item *item = &items->items[i];
    if (!item->trouble && (versions_equal(&item->staged, &item->real) || is_refreshed_index(stage, item))) {
      continue;
    }
    if (!item->trouble && is_untouched(items, item)) {
      i = is_directory(&item->staged) ? i : item->end - 1;
      continue;
    }
    change_of[i] = &changes->items[changes->count++];
    *change_of[i] = describe(changes, item, item->parent == NO_PARENT ? NULL : change_of[item->parent]);
  }
  if (stage->held) {
    merges_tidy(changes);
  }
  commits_warn(changes);
  changes_mark_ignored(stage, changes);
  for (size_t i = changes->count; i-- > 0;) { /* a directory must not take into the fold what does not belong there */
    struct change *change = &changes->items[i];
    change->ignored = change->ignored && !change->guard;
    if (change->parent && !change->ignored) {
      change->parent->ignored = false;
    }
  }
  return true;
}

static void add_member(struct arena *arena, struct row *row, struct change *change) {
  list_push(arena, &row->members, change);
  row->id += change->id;
}

static void add_single(struct arena *arena, struct rows *rows, struct change *change) {
  if (!change->implied) {
    struct change **only = arena_new(arena, struct change *);
    *only = change;
    list_push(arena, rows, (struct row){change->path, {only, 1, 1}, change->id});
  }
}

struct rows changes_rows(struct arena *arena, const struct changes *changes, bool unfold) {
  struct rows rows = {.id = 1}, folds = {0};
  struct row ignored = {.folded = true};
  list_each(change, changes) {
    rows.id += change->id;
    if (change->fold) {
      if (!folds.items || !text_equal(folds.items[folds.count - 1].path, change->fold)) {
        list_push(arena, &folds, (struct row){.path = change->fold, .folded = true});
      }
      add_member(arena, &folds.items[folds.count - 1], change);
    } else if (change->ignored) {
      add_member(arena, &ignored, change);
    } else {
      add_single(arena, &rows, change);
    }
  }
  if (ignored.members.count > 0) {
    list_push(arena, &folds, ignored);
  }
  list_each(fold, &folds) {
    if (!unfold) {
      list_push(arena, &rows, *fold);
      continue;
    }
    list_each(member, &fold->members) {
      add_single(arena, &rows, *member);
    }
  }
  return rows;
}

const enum involvement *changes_involve(const struct changes *changes) {
  const struct item *items = changes->scanned.items;
  enum involvement *parts = arena_alloc(changes->stage->arena, (changes->scanned.count + 1) * sizeof *parts);
  list_each(change, changes) {
    if (change_is_chosen(change)) {
      parts[change->item - items] = INVOLVED_ITSELF;
      for (size_t at = change->item->parent; at != NO_PARENT && parts[at] == INVOLVED_NOT; at = items[at].parent) {
        parts[at] = INVOLVED_ABOVE;
      }
    }
  }
  return parts;
}
