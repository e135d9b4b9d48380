#include "feature/stage/restage.h"

#include "base/path.h"
#include "feature/stage/bases.h"
#include "feature/stage/upper.h"
#include "os/descriptor.h"
#include "tree/system.h"

#include <stdlib.h>

static const char unfinished_name[] = "keeping", replacement_name[] = "replacement";

static bool add_steps(const struct changes *changes, struct journal *journal, struct failure *why) {
  struct stage *stage = changes->stage;
  const enum involvement *parts = changes_involve(changes);
  for (size_t i = 0; i < changes->scanned.count; i++) {
    const struct item *item = &changes->scanned.items[i];
    if (parts[i] == INVOLVED_ITSELF && (item->trouble || item->staged.form == FORM_UNKNOWN)) {
      return fail(why, "cannot keep a copy of %s: %s", item->base.path, item->trouble ? item->trouble : "it is closed");
    }
    if (parts[i] != INVOLVED_NOT && item->staged.form != FORM_SPECIAL) { /* a pipe or a socket holds nothing */
      struct version staged = item->merged ? spot_look(tree_spot(&stage->upper, item->base.path)) : item->staged;
      list_push(
          stage->arena, &journal->steps,
          (struct step){item->base.path, item->base.real, staged, item->base.doubtful, parts[i] == INVOLVED_ABOVE});
    }
  }
  return true;
}

static bool write_journal(struct stage *stage, struct journal *journal, const struct spot *replacement,
                          struct failure *why) {
  static const struct version private_file = {FORM_FILE, 0600};
  if (!journal_create(stage, unfinished_name, journal) ||
      (replacement &&
       !spot_copy(*replacement, (struct spot){journal->directory, replacement_name}, &private_file, false))) {
    return fail_errno(why, "cannot write the journal in %s", stage->path);
  }
  list_each(step, &journal->steps) {
    if (has_content(&step->new) && !spot_copy(tree_spot(&stage->upper, step->path),
                                              journal_content(stage->arena, journal, step, false), &step->new, true)) {
      return fail_errno(why, "cannot keep a copy of %s", step->path);
    }
    if (step->old.sum) { /* there may be no base, and then it will not be merged */
      (void)spot_copy(base_spot(stage, &step->old), journal_content(stage->arena, journal, step, true), &private_file,
                      true);
    }
  }
  return true;
}

bool restage_keep(const struct changes *changes, enum action_kind kind, const struct spot *replacement,
                  struct failure *why) {
  struct stage *stage = changes->stage;
  struct journal journal = {.directory = -1};
  (void)tree_remove_at(stage->directory, unfinished_name); /* if this fails, so does making the next */
  bool kept = add_steps(changes, &journal, why) && write_journal(stage, &journal, replacement, why) &&
              (action_add(stage, unfinished_name, kind) || fail_errno(why, "cannot write in %s", stage->path));
  descriptor_close(&journal.directory);
  (void)tree_remove_at(stage->directory, unfinished_name); /* or the next time */
  return kept;
}

static int compare_to_step(const void *path, const void *step) {
  return path_compare(path, ((const struct step *)step)->path);
}

/* The step at a path, or else the nearest above it; or NULL. */
static const struct step *step_over(struct arena *arena, const struct journal *journal, const char *path) {
  char *prefix = text_copy(arena, path);
  for (char *end = prefix + strlen(prefix); end && journal->steps.items; end = strrchr(prefix, '/')) {
    *end = '\0';
    const struct step *step =
        bsearch(prefix, journal->steps.items, journal->steps.count, sizeof *step, compare_to_step);
    if (step) {
      return step;
    }
  }
  return NULL;
}

static bool stage_has_copy_of(struct stage *stage, const char *path, struct spot kept) {
  struct spot spot = tree_spot(&stage->upper, path);
  struct version copy = spot_sum(kept, spot_look(kept));
  struct version staged = copy.sum ? spot_sum(spot, spot_look(spot)) : copy;
  return contents_alike(&staged, &copy);
}

static bool is_as_replaced(struct stage *stage, const struct journal *journal, const char *path) {
  return stage_has_copy_of(stage, path, (struct spot){journal->directory, replacement_name, true});
}

/* Whether a change is later work, which staging the steps again would lose. */
static bool is_in_the_way(struct stage *stage, const struct journal *journal, const struct change *change) {
  const struct step *step = step_over(stage->arena, journal, change->path);
  const struct version *staged = &change->item->staged;
  if (!step || !text_equal(step->path, change->path)) {
    return step && !is_directory(&step->new) && staged->form != FORM_ABSENT;
  }
  if (!has_content(staged)) {
    return staged->form != step->new.form;
  }
  return !is_as_replaced(stage, journal, step->path) &&
         !stage_has_copy_of(stage, step->path, journal_content(stage->arena, journal, step, false));
}

static bool check(struct stage *stage, struct undoing *undoing, struct failure *why) {
  struct changes changes;
  if (!changes_find(stage, &changes, why)) {
    return false;
  }
  list_each(change, &changes) {
    if (!undoing->force && is_in_the_way(stage, &undoing->journal, change)) {
      undoing->in_the_way = change->path;
      return fail(why, "nothing was undone: %s has changed on the stage since; forcing the undo overwrites it",
                  change->path);
    }
  }
  return true;
}

static bool is_still_staged(struct stage *stage, const struct step *step) {
  return step->partial && is_directory(&step->new) &&
         spot_look(tree_spot(&stage->upper, step->path)).form == FORM_DIRECTORY;
}

static int compare_records(const void *a, const void *b) {
  return path_compare(((const struct record *)a)->path, ((const struct record *)b)->path);
}

/* These come first, or an interruption could leave a file staged with a base that it was not made from. */
static bool restore_records(struct stage *stage, const struct journal *journal, struct failure *why) {
  struct records added = {0};
  list_each(step, &journal->steps) {
    struct record record = {step->path, step->old, step->conflict, .covers = !is_directory(&step->new)};
    struct record *known = baseline_find(stage, step->path);
    if (step->old.sum) {
      base_restore(stage, &step->old, journal_content(stage->arena, journal, step, true));
    }
    if (!known) {
      list_push(stage->arena, &added, record);
    } else if (!is_still_staged(stage, step) && !is_as_replaced(stage, journal, step->path)) {
      *known = record;
    }
  }
  list_each(record, &added) {
    list_push(stage->arena, &stage->baseline, *record);
  }
  if (added.count > 0) {
    qsort(stage->baseline.items, stage->baseline.count, sizeof(struct record), compare_records);
  }
  return stage_record(stage, why);
}

static bool restore_files(struct stage *stage, const struct journal *journal, struct failure *why) {
  const char *covering = NULL;
  list_each(step, &journal->steps) {
    if ((covering && path_contains(covering, step->path)) || is_still_staged(stage, step)) {
      continue;
    }
    covering = is_directory(&step->new) ? NULL : step->path;
    if (!upper_put(stage, step->path, &step->new, journal_content(stage->arena, journal, step, false), true)) {
      return fail_errno(why, "cannot stage %s again", step->path);
    }
  }
  return file_system_sync(stage->directory) || fail_errno(why, "cannot sync the stage");
}

bool restage_undo(struct stage *stage, struct undoing *undoing, struct failure *why) {
  struct journal *journal = &undoing->journal;
  bool undone = journal_load(stage, undoing->action.name, journal, why) && check(stage, undoing, why) &&
                stage_unsettle(stage, why) && restore_records(stage, journal, why) &&
                restore_files(stage, journal, why) && stage_settle(stage, why) &&
                journal_drop(stage, undoing->action.name, why);
  descriptor_close(&journal->directory);
  return undone;
}
