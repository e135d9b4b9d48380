#include "feature/stage/changes.h"

#include "base/digest.h"
#include "feature/stage/ignored.h"

#include <strings.h>

static bool read_side(void *context, const char *path, const struct version *version, bool is_new,
                      struct buffer *contents) {
  struct stage *stage = context;
  return spot_read(tree_spot(is_new ? &stage->upper : &stage->real, path), version->form, SIZE_MAX, contents);
}

static bool is_on_either_side(void *context, const char *path) {
  struct stage *stage = context;
  return spot_look(tree_spot(&stage->upper, path)).form != FORM_ABSENT ||
         spot_look(tree_spot(&stage->real, path)).form != FORM_ABSENT;
}

struct review stage_review(struct stage *stage) {
  return (struct review){stage->plan, stage->path, "real", "staged", read_side, is_on_either_side, stage};
}

struct difference change_difference(const struct change *change) {
  return (struct difference){change->path,           change->item->real,           change->item->staged,
                             .id = change->id,       .conflict = change->conflict, .runs = change->runs,
                             .guard = change->guard, .refusal = change->refusal};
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
  }
  return fold;
}

static void judge(struct stage *stage, struct change *change) {
  struct review review = stage_review(stage);
  struct difference difference = change_difference(change);
  difference.refusal = change->item->trouble;
  review_judge_path(stage->plan, &difference);
  review_judge_repository(&review, &difference);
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

/* In any case of letters, since the project may end up on a file system that ignores it. */
static const char *git_directory_of(struct arena *arena, const char *path) {
  for (const char *name = path; name; name = strchr(name, '/'), name = name ? name + 1 : NULL) {
    if (strncasecmp(name, ".git", 4) == 0 && (!name[4] || name[4] == '/')) {
      return text_slice(arena, path, (size_t)(name - path) + 4);
    }
  }
  return NULL;
}

static struct change describe(struct stage *stage, struct item *item, struct change *parent) {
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
                          .conflict = is_conflict(item),
                          .id = sha256_finish(&hash)};
  judge(stage, &change);
  if (parent && (change_makes_directory(parent) ? parent->item->real.form : parent->item->staged.form) == FORM_ABSENT) {
    parent->implied = !parent->conflict && !parent->guard;
  }
  return change;
}

bool changes_find(struct stage *stage, struct changes *changes, struct failure *why) {
  struct items *items = &changes->scanned;
  *changes = (struct changes){0};
  if (!scan_items(stage, items, why)) {
    return false;
  }
  /* Sized once, because changes point at one another. */
  changes->items = arena_alloc(stage->arena, (items->count + 1) * sizeof *changes->items);
  struct change **change_of = arena_alloc(stage->arena, (items->count + 1) * sizeof(struct change *));
  for (size_t i = 0; i < items->count; i++) {
    struct item *item = &items->items[i];
    if (!item->trouble && versions_equal(&item->staged, &item->real)) {
      continue;
    }
    if (!item->trouble && is_untouched(items, item)) {
      i = is_directory(&item->staged) ? i : item->end - 1;
      continue;
    }
    change_of[i] = &changes->items[changes->count++];
    *change_of[i] = describe(stage, item, item->parent == NO_PARENT ? NULL : change_of[item->parent]);
  }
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

struct rows changes_rows(struct arena *arena, const struct changes *changes, bool unfold) {
  struct rows rows = {.id = 1}, folds = {0};
  struct row ignored = {.folded = true};
  list_each(change, changes) {
    rows.id += change->id;
    if (change->fold && !unfold) {
      if (!folds.items || !text_equal(folds.items[folds.count - 1].path, change->fold)) {
        list_push(arena, &folds, (struct row){.path = change->fold, .folded = true});
      }
      add_member(arena, &folds.items[folds.count - 1], change);
    } else if (change->ignored && !unfold) {
      add_member(arena, &ignored, change);
    } else if (!change->implied) {
      struct change **only = arena_new(arena, struct change *);
      *only = change;
      list_push(arena, &rows, (struct row){change->path, {only, 1, 1}, change->id});
    }
  }
  list_each(fold, &folds) {
    list_push(arena, &rows, *fold);
  }
  if (ignored.members.count > 0) {
    list_push(arena, &rows, ignored);
  }
  return rows;
}
