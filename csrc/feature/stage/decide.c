#include "feature/stage/decide.h"

#include "base/path.h"
#include "feature/stage/journal.h"
#include "feature/stage/upper.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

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
    unsigned long long id = strtoull(*text, NULL, 16);
    if (id == folded.id ? !select_path(changes, "", why) : !select_row(&folded, id) && !select_row(&unfolded, id)) {
      return fail(why, "nothing was done: the stage or the project has changed since it was listed; look again");
    }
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
    return "it has changed in the project since it was staged; forcing the apply overwrites it";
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

static struct step step_for(struct stage *stage, const struct change *change) {
  return (struct step){.path = change->path,
                       .old = spot_sum(tree_spot(&stage->real, change->path), change->item->real),
                       .new = spot_sum(tree_spot(&stage->upper, change->path), change->item->staged),
                       .conflict = change->conflict};
}

/* A real directory whose mode keeps us out gets a step too, so that the journal restores that mode. */
static void add_steps(struct stage *stage, const struct changes *changes, struct journal *journal) {
  const struct items *items = &changes->scanned;
  const struct change **chosen = arena_alloc(stage->arena, (items->count + 1) * sizeof(const struct change *));
  bool *on_the_way = arena_alloc(stage->arena, items->count + 1);
  list_each(change, changes) {
    if (change->selected && !change->held) {
      chosen[change->item - items->items] = change;
      for (size_t at = change->item->parent; at != NO_PARENT && !on_the_way[at]; at = items->items[at].parent) {
        on_the_way[at] = true;
      }
    }
  }
  for (size_t i = 0; i < items->count; i++) {
    const struct item *item = &items->items[i];
    if (chosen[i]) {
      list_push(stage->arena, &journal->steps, step_for(stage, chosen[i]));
    } else if (on_the_way[i] && is_directory(&item->real) && (item->real.mode & S_IRWXU) != S_IRWXU) {
      list_push(stage->arena, &journal->steps, (struct step){item->base.path, item->real, item->real, .partial = true});
    }
  }
}

/* Writes the content that hunks make of the one selected file, and describes it. */
static struct change *write_hunks(struct stage *stage, struct changes *changes, const struct buffer *hunks,
                                  struct version *version, struct failure *why) {
  struct change *only = NULL;
  size_t count = 0;
  list_each(change, changes) {
    only = change->selected ? change : only;
    count += change->selected;
  }
  if (count != 1 || only->item->staged.form != FORM_FILE || only->item->real.form != FORM_FILE || only->fold) {
    fail(why, "only a file that is on both sides has hunks");
    return NULL;
  }
  struct spot spot = {stage->directory, "hunks", true};
  if (!file_replace(stage->arena, stage_file(stage, spot.name), buffer_text(hunks), hunks->length)) {
    fail_errno(why, "cannot write in the stage %s", stage->path);
    return NULL;
  }
  *version = spot_sum(spot, spot_look(spot));
  return only;
}

bool decision_apply(struct stage *stage, struct changes *changes, const struct decision *decision,
                    struct failure *why) {
  struct version partial = {0};
  if (decision->hunks && !write_hunks(stage, changes, decision->hunks, &partial, why)) {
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
  struct journal journal = {0};
  add_steps(stage, changes, &journal);
  if (!journal.steps.items) {
    return true;
  }
  struct step *last = &journal.steps.items[journal.steps.count - 1];
  if (decision->hunks) {
    partial.mode = last->old.mode;
    last->partial = !versions_equal(&partial, &last->new);
    last->new = partial;
  }
  return journal_apply(stage, &journal, (struct spot){decision->hunks ? stage->directory : -1, "hunks", true}, why);
}

static bool discard_hunks(struct stage *stage, struct changes *changes, const struct buffer *hunks,
                          struct failure *why) {
  struct version version;
  const struct change *change = write_hunks(stage, changes, hunks, &version, why);
  if (!change) {
    return false;
  }
  version.mode = change->item->staged.mode;
  return upper_put(stage, change->path, &version, (struct spot){stage->directory, "hunks", true}, true) ||
         fail_errno(why, "cannot rewrite the staged %s", change->path);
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

bool decision_discard(struct stage *stage, struct changes *changes, const struct decision *decision,
                      struct failure *why) {
  if (!select_for_discard(changes, why) || !stage_unsettle(stage, why)) {
    return false;
  }
  if (decision->hunks) {
    return discard_hunks(stage, changes, decision->hunks, why) && stage_settle(stage, why);
  }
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

bool stage_discard_all(struct stage *stage, struct failure *why) {
  struct failure full_disk; /* discarding is what makes room */
  (void)stage_unsettle(stage, &full_disk);
  return (stage_throw_away(stage, (struct spot){stage->directory, "upper", true}) ||
          fail_errno(why, "cannot remove %s", stage_file(stage, "upper"))) &&
         stage_reopen(stage, why) && stage_settle(stage, why);
}
