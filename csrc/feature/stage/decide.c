#include "feature/stage/decide.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/stage/commits.h"
#include "feature/stage/merge.h"
#include "feature/stage/restage.h"
#include "feature/stage/upper.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { ID_DIGITS = 16 };

static bool select_path(struct changes *changes, const char *path, struct failure *why) {
  bool any = !*path;
  list_each(change, changes) {
    if (!*path || path_contains(path, change->path)) {
      any = change->selected = true;
    }
  }
  return any || fail(why, "nothing is staged at %s", path);
}

static bool select_row(const struct rows *rows, unsigned long long id) {
  list_each(row, rows) {
    if (row->id == id) {
      list_each(member, &row->members) {
        (*member)->selected = true;
      }
      return true;
    }
  }
  return false;
}

static bool select_ids(struct stage *stage, struct changes *changes, const struct strings *ids, struct failure *why) {
  struct rows folded = changes_rows(stage->arena, changes, false), unfolded = changes_rows(stage->arena, changes, true);
  list_each(text, ids) {
    const char *rest = *text;
    do { /* a rename's is the ids of its two halves */
      size_t length = strnlen(rest, ID_DIGITS);
      unsigned long long id = strtoull(text_slice(stage->arena, rest, length), NULL, 16);
      if (id == folded.id ? !select_path(changes, "", why) : !select_row(&folded, id) && !select_row(&unfolded, id)) {
        return fail(why, "nothing was done: the stage or the project has changed since it was listed; look again");
      }
      rest += length;
    } while (*rest);
  }
  return true;
}

bool decision_select(struct stage *stage, struct changes *changes, const struct decision *decision,
                     struct failure *why) {
  if (decision->paths.count + decision->ids.count == 0) {
    return select_path(changes, "", why);
  }
  list_each(path, &decision->paths) {
    if (!select_path(changes, *path, why)) {
      return false;
    }
  }
  return decision->ids.count == 0 || select_ids(stage, changes, &decision->ids, why);
}

static bool share_fold(const struct change *a, const struct change *b) {
  return a->fold && b->fold && text_equal(a->fold, b->fold);
}

static bool check_folds(const struct changes *changes, struct failure *why) {
  list_each(change, changes) {
    if (change > changes->items && share_fold(change, change - 1) && change->selected != change[-1].selected) {
      return fail(why, "%s goes whole or not at all; name it, and not what is in it", change->fold);
    }
  }
  return true;
}

static const char *objection(struct arena *arena, const struct change *change, const struct decision *decision) {
  if (change->refusal) {
    return change->refusal;
  }
  if (strings_contain(&decision->unsaved, change->path)) {
    return "it has unsaved edits; write or drop them first";
  }
  if (change->conflict && !decision->force) {
    const char *unmerged = change->item->unmerged;
    return text_format(arena, "it has changed in the project since it was staged%s%s; forcing the apply overwrites it",
                       unmerged ? ", and cannot be merged: " : "", unmerged ? unmerged : "");
  }
  if (change->warning && !decision->force) {
    return text_format(arena, "it %s; discard %s to do without its commits, or force the apply", change->warning,
                       change->fold);
  }
  return change->guard && !decision->force
             ? text_format(arena, "it is guarded (%s); forcing the apply writes it", change->guard)
             : NULL;
}

static void hold_with(struct change *change, const struct change *cause) {
  if (change->selected && !change->held) {
    change->held = cause->held;
    change->held_by_another = true;
  }
}

/* A git directory is held whole, a directory stays while anything stays in it, and nothing goes into one that is not
 * made. */
static void spread_holds(struct changes *changes) {
  for (size_t i = 1; i < changes->count; i++) {
    struct change *change = &changes->items[i];
    if (change[-1].held && share_fold(change, change - 1)) {
      hold_with(change, change - 1);
    }
  }
  for (size_t i = changes->count; i-- > 0;) {
    struct change *change = &changes->items[i];
    if (change->held && i > 0 && share_fold(change, change - 1)) {
      hold_with(change - 1, change);
    }
    if (change->held && change->parent && change_removes_directory(change->parent)) {
      hold_with(change->parent, change);
    }
  }
  list_each(change, changes) {
    if (change->parent && change->parent->held && change_makes_directory(change->parent)) {
      hold_with(change, change->parent);
    }
  }
}

static void select_for_apply(struct changes *changes) {
  list_each(change, changes) {
    change->selected |= change->parent && change->parent->selected && change_removes_directory(change->parent);
  }
  for (size_t i = changes->count; i-- > 0;) {
    struct change *change = &changes->items[i];
    if (change->selected && change->parent && change_makes_directory(change->parent)) {
      change->parent->selected = true;
    }
  }
}

/* A real directory whose mode keeps us out gets a step too, so that the journal restores that mode. */
static void add_steps(struct stage *stage, const struct changes *changes, struct journal *journal) {
  const enum involvement *parts = changes_involve(changes);
  const struct change *change = changes->items;
  for (size_t i = 0; i < changes->scanned.count; i++) {
    const struct item *item = &changes->scanned.items[i];
    const char *path = item->base.path;
    if (parts[i] == INVOLVED_ITSELF) {
      while (change->item != item) {
        change++;
      }
      list_push(stage->arena, &journal->steps,
                (struct step){path, spot_sum(tree_spot(&stage->real, path), item->real),
                              spot_sum(tree_spot(&stage->upper, path), item->staged), change->conflict});
    } else if (parts[i] == INVOLVED_ABOVE && is_directory(&item->real) && (item->real.mode & S_IRWXU) != S_IRWXU) {
      list_push(stage->arena, &journal->steps, (struct step){path, item->real, item->real, .partial = true});
    }
  }
}

/* The one file among the selected changes, which may be the new half of a rename; or NULL. */
static struct change *only_file(struct changes *changes, size_t *selected) {
  struct change *only = NULL;
  size_t files = 0;
  list_each(change, changes) {
    *selected += change->selected;
    if (change->selected && change->item->staged.form != FORM_ABSENT) {
      only = change;
      files++;
    }
  }
  return files == 1 && only->item->staged.form == FORM_FILE && !only->fold ? only : NULL;
}

static struct spot content_spot(const struct stage *stage) {
  return (struct spot){stage->directory, "hunks", true};
}

static bool write_content(struct stage *stage, const struct buffer *content, struct failure *why) {
  return file_replace(stage->arena, stage_file(stage, content_spot(stage).name), buffer_text(content),
                      content->length) ||
         fail_errno(why, "cannot write in the stage %s", stage->path);
}

static bool check_hunks(struct changes *changes, struct failure *why) {
  size_t selected = 0;
  const struct change *only = only_file(changes, &selected);
  return (only && selected == 1 && only->item->real.form == FORM_FILE) ||
         fail(why, "only a file that is on both sides has hunks");
}

bool decision_apply(struct stage *stage, struct changes *changes, const struct decision *decision,
                    struct failure *why) {
  if (decision->hunks && !(check_hunks(changes, why) && write_content(stage, decision->hunks, why))) {
    return false;
  }
  select_for_apply(changes);
  if (!check_folds(changes, why)) {
    return false;
  }
  list_each(change, changes) {
    change->held = change->selected ? objection(stage->arena, change, decision) : NULL;
  }
  spread_holds(changes);
  if (!merges_adopt(changes, why)) {
    return false;
  }
  struct journal journal = {0};
  add_steps(stage, changes, &journal);
  if (!journal.steps.items) {
    return true;
  }
  struct spot content = decision->hunks ? content_spot(stage) : (struct spot){-1};
  if (decision->hunks) {
    struct step *last = &journal.steps.items[journal.steps.count - 1];
    struct version partial = spot_sum(content, spot_look(content));
    partial.mode = last->old.mode;
    last->partial = !versions_equal(&partial, &last->new);
    last->new = partial;
  }
  struct strings remarks = commits_ahead(changes);
  if (!journal_apply(stage, &journal, content, why)) {
    return false;
  }
  strings_extend(stage->arena, &stage->notes, remarks.items);
  return true;
}

/* Gives the one selected file another staged content. */
static bool rewrite(struct changes *changes, const struct buffer *content, enum action_kind kind, struct failure *why) {
  struct stage *stage = changes->stage;
  struct spot spot = content_spot(stage);
  size_t selected = 0;
  const struct change *only = only_file(changes, &selected);
  if (!only) {
    return fail(why, "only a staged file outside .git can be changed in part");
  }
  list_each(change, changes) {
    change->selected = change == only;
  }
  if (!write_content(stage, content, why) || !stage_unsettle(stage, why) || !merges_adopt(changes, why) ||
      !restage_keep(changes, kind, &spot, why)) {
    return false;
  }
  commits_note_dropped(changes);
  return (upper_put(stage, only->path, &only->item->staged, spot, true) ||
          fail_errno(why, "cannot rewrite the staged %s", only->path)) &&
         stage_settle(stage, why);
}

static bool has_digest(struct changes *changes, const struct item *item, const char *expected) {
  struct review review = changes_review(changes);
  struct buffer text = {.arena = changes->stage->arena};
  return review.read(review.context, item->base.path, &item->staged, true, &text) &&
         strlen(buffer_text(&text)) == text.length && text_equal(digest(text.arena, buffer_text(&text), 64), expected);
}

bool decision_edit(struct changes *changes, const struct decision *decision, struct failure *why) {
  const char *path = decision->paths.count == 1 ? decision->paths.items[0] : "";
  struct item *item = changes_item(changes, path);
  if (!item || item->staged.form != FORM_FILE || !decision->hunks || !decision->seen) {
    return fail(why, "%s is no longer a staged file", path);
  }
  if (!decision->force && !has_digest(changes, item, decision->seen)) {
    return fail(why, "the staged %s has changed since it was opened; :write! overwrites it", path);
  }
  bool listed = false;
  list_each(change, changes) {
    listed |= change->selected = change->item == item;
  }
  if (!listed) { /* an earlier edit made it like the real one. There is room for every item. */
    changes->items[changes->count++] = (struct change){item->base.path, item, .selected = true};
  }
  return rewrite(changes, decision->hunks, ACTION_EDIT, why);
}

static bool select_for_discard(struct changes *changes, struct failure *why) {
  list_each(change, changes) {
    const struct change *parent = change->parent;
    change->selected |=
        parent && parent->selected && (change_makes_directory(parent) || change_removes_directory(parent));
    for (; change->selected && parent; parent = parent->parent) {
      if (!parent->selected && change_removes_directory(parent) && parent->item->staged.form != FORM_ABSENT) {
        return fail(why, "%s cannot come back while %s is staged in place of its directory; discard that", change->path,
                    parent->path);
      }
    }
  }
  return check_folds(changes, why);
}

static bool discard_one(struct stage *stage, const struct change *change) {
  if (!upper_release(stage, change->path, true)) {
    return false;
  }
  return !change_makes_directory(change) ||
         (change->parent && change->parent->selected && change_makes_directory(change->parent)) ||
         stage_throw_away(stage, tree_spot(&stage->upper, change->path));
}

/* Whatever state the upper layer is in. */
static bool discard_all(struct stage *stage, struct failure *why) {
  struct failure full_disk; /* discarding is what makes room */
  (void)stage_unsettle(stage, &full_disk);
  return (stage_throw_away(stage, (struct spot){stage->directory, "upper", true}) ||
          fail_errno(why, "cannot remove %s", stage_file(stage, "upper"))) &&
         stage_reopen(stage, why) && stage_settle(stage, why);
}

static bool discard_selected(struct stage *stage, struct changes *changes, struct failure *why) {
  if (!stage_unsettle(stage, why)) {
    return false;
  }
  commits_note_dropped(changes);
  list_each(change, changes) {
    if (change->selected && !discard_one(stage, change)) {
      return fail_errno(why, "cannot discard %s", change->path);
    }
  }
  for (size_t i = changes->count; i-- > 0;) {
    if (changes->items[i].selected) {
      upper_prune(stage, changes->items[i].path);
    }
  }
  return stage_settle(stage, why);
}

bool decision_discard(struct stage *stage, struct changes *changes, const struct decision *decision,
                      struct failure *why) {
  if (decision->hunks) {
    return rewrite(changes, decision->hunks, ACTION_DISCARD, why);
  }
  bool everything = true;
  list_each(change, changes) {
    everything &= change->selected;
  }
  if (!select_for_discard(changes, why)) {
    return false;
  }
  if (decision->undoable && changes->count > 0 && !restage_keep(changes, ACTION_DISCARD, NULL, why)) {
    return fail(why, "nothing was discarded: %s; `%s` keeps no copy", why->message,
                host_command(stage->plan->host, "discard"));
  }
  bool discarded = everything ? discard_all(stage, why) : discard_selected(stage, changes, why);
  if (discarded && !decision->undoable) {
    actions_end(stage);
    if (everything) {
      commits_forget(stage);
    }
  }
  return discarded;
}
