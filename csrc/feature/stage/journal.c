#include "feature/stage/journal.h"

#include "base/path.h"
#include "feature/stage/bases.h"
#include "feature/stage/upper.h"
#include "os/descriptor.h"
#include "tree/system.h"
#include "tree/transfer.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static bool has(const struct stage *stage, const char *name) {
  return faccessat(stage->directory, name, F_OK, 0) == 0;
}

static bool advance(struct stage *stage, const char *from, const char *to, struct failure *why) {
  return (renameat(stage->directory, from, stage->directory, to) == 0 && fsync(stage->directory) == 0) ||
         fail_errno(why, "cannot update the journal in %s", stage->path);
}

/* What is staged still has the real file as we have left it for its base, and a conflict stays one. */
static bool rebase(struct stage *stage, const struct journal *journal, bool applied, struct failure *why) {
  if (!stage_settle(stage, why)) {
    return false;
  }
  list_each(step, &journal->steps) {
    const struct version *expected = applied ? &step->new : &step->old;
    struct record *record = baseline_find(stage, step->path);
    if (record && (step->partial || !applied || is_directory(expected))) {
      struct version real = spot_look(tree_spot(&stage->real, step->path));
      record->doubtful = step->conflict && (step->partial || !applied);
      record->real = *expected;
      record->real.stamp = tree_matches(&stage->real, step->path, expected) ? real.stamp : 1;
    }
  }
  return stage_record(stage, why);
}

static bool finish_apply(struct stage *stage, const struct journal *journal, struct failure *why) {
  if (!stage_unsettle(stage, why)) {
    return false;
  }
  list_each(step, &journal->steps) {
    if (!step->partial && !upper_release(stage, step->path, false)) {
      return fail_errno(why, "cannot take %s off the stage", step->path);
    }
  }
  for (size_t i = journal->steps.count; i-- > 0;) { /* once for each directory */
    const struct step *step = &journal->steps.items[i];
    size_t length = (size_t)(path_name(step->path) - step->path);
    if (i == 0 || is_directory(&step->new) || strncmp(step->path, step[-1].path, length) != 0 ||
        strchr(step[-1].path + length, '/')) {
      upper_prune(stage, step->path);
    }
  }
  return rebase(stage, journal, true, why) && (action_add(stage, "applied", ACTION_LAST_APPLY) ||
                                               fail_errno(why, "cannot update the journal in %s", stage->path));
}

enum course {
  COURSE_APPLY,     /* fails at a file that has changed meanwhile */
  COURSE_ROLL_BACK, /* leaves such a file, and brings back the very files that were replaced */
  COURSE_UNDO,      /* leaves such a file, and writes new ones, so that build tools notice */
  COURSE_FORCE_UNDO,
};

/* For showing progress. An undo ends by staging each step again, which counts for a third. */
enum { TRANSFER_LAPS = 2, UNDO_LAPS = 3 };

struct passage {
  struct stage *stage;
  const struct journal *journal;
  enum course course;
};

static bool write_step(void *context, const struct transfer_step *step, struct spot spot) {
  const struct passage *self = context;
  return spot_copy(journal_content(self->stage->arena, self->journal, step->source, self->course != COURSE_APPLY), spot,
                   &step->to, self->course == COURSE_ROLL_BACK);
}

static void show_passage(void *context, size_t done, size_t total) {
  const struct passage *self = context;
  self->stage->progress(self->course >= COURSE_UNDO ? done * TRANSFER_LAPS / UNDO_LAPS : done, total);
}

static bool transfer(struct stage *stage, const struct journal *journal, enum course course, struct failure *why) {
  bool forward = course == COURSE_APPLY;
  struct passage passage = {stage, journal, course};
  struct transfer whole = {.tree = &stage->real,
                           .scratch = journal->scratch,
                           .if_changed = forward                       ? IF_CHANGED_FAIL
                                         : course == COURSE_FORCE_UNDO ? IF_CHANGED_REPLACE
                                                                       : IF_CHANGED_LEAVE,
                           .write = write_step,
                           .progress = stage->progress ? show_passage : NULL,
                           .context = &passage};
  list_each(step, &journal->steps) {
    /* If the apply ended before it had kept a file, any difference is the user's. */
    if (course != COURSE_ROLL_BACK || !has_content(&step->old) ||
        spot_look(journal_content(stage->arena, journal, step, true)).form != FORM_ABSENT) {
      list_push(
          stage->arena, &whole.steps,
          (struct transfer_step){step->path, forward ? step->old : step->new, forward ? step->new : step->old, step});
    }
  }
  bool done = transfer_run(&whole, why);
  list_each(step, &whole.steps) {
    if (step->left && !forward) {
      list_push(stage->arena, &stage->notes,
                text_format(stage->arena, "%s has changed since the apply, and is left as it is", step->path));
    }
  }
  return done;
}

static bool roll_back(struct stage *stage, const struct journal *journal, struct failure *why) {
  /* Keeping a file by a hard link alters its stamp. If the disk is too full to note that, it shows as a conflict. */
  struct failure harmless;
  if (!transfer(stage, journal, COURSE_ROLL_BACK, why)) {
    return false;
  }
  (void)rebase(stage, journal, false, &harmless);
  return journal_drop(stage, "applying", why);
}

static void show_progress(const struct stage *stage, const struct journal *journal, size_t done) {
  if (stage->progress) {
    stage->progress(done, journal->steps.count);
  }
}

/* The count stays in sight through the syncing, which can be the longest part, and must be gone before any message. */
static bool end_progress(const struct stage *stage, const struct journal *journal, bool succeeded) {
  show_progress(stage, journal, journal->steps.count);
  return succeeded;
}

static bool finish_undo(struct stage *stage, const struct journal *journal, enum course course, struct failure *why) {
  if (!transfer(stage, journal, course, why) || !stage_unsettle(stage, why)) {
    return false;
  }
  size_t done = TRANSFER_LAPS * journal->steps.count;
  list_each(step, &journal->steps) {
    struct spot source = journal_content(stage->arena, journal, step, false);
    show_progress(stage, journal, done++ / UNDO_LAPS);
    if (!step->partial && !upper_put(stage, step->path, &step->new, source, false)) {
      return fail_errno(why, "cannot stage %s again", step->path);
    }
  }
  return rebase(stage, journal, false, why) &&
         (file_system_sync(stage->directory) || fail_errno(why, "cannot sync the stage")) &&
         journal_drop(stage, "undoing", why);
}

/* Sums are short enough to collide, so what is listed as a change of mode alone keeps the real content. */
static bool keep_new(struct stage *stage, const struct journal *journal, const struct step *step, struct spot content) {
  struct spot kept = journal_content(stage->arena, journal, step, false);
  if (contents_alike(&step->old, &step->new)) {
    return spot_copy(journal_content(stage->arena, journal, step, true), kept, &step->new, false);
  }
  return spot_copy(content.parent == -1 ? tree_spot(&stage->upper, step->path) : content, kept, &step->new,
                   !step->partial);
}

static bool keep_contents(struct stage *stage, const struct journal *journal, struct spot content,
                          struct failure *why) {
  list_each(step, &journal->steps) {
    if (has_content(&step->old) && !spot_copy(tree_spot(&stage->real, step->path),
                                              journal_content(stage->arena, journal, step, true), &step->old, true)) {
      return fail_errno(why, "cannot keep a copy of %s", step->path);
    }
    if (has_content(&step->new) && !keep_new(stage, journal, step, content)) {
      return fail_errno(why, "cannot copy the staged %s", step->path);
    }
  }
  return file_system_sync(stage->directory) || fail_errno(why, "cannot sync the journal");
}

static bool apply(struct stage *stage, struct journal *journal, struct spot content, struct failure *why) {
  if (!journal_create(stage, "applying", journal)) {
    return fail_errno(why, "nothing was applied: cannot write the journal in %s", stage->path);
  }
  bool applied = keep_contents(stage, journal, content, why) && transfer(stage, journal, COURSE_APPLY, why) &&
                 (advance(stage, "applying", "applied", why) || has(stage, "applied"));
  if (applied) {
    return end_progress(stage, journal, finish_apply(stage, journal, why)) ||
           fail(why, "the changes are applied, and the next command will tidy up: %s", why->message);
  }
  struct failure second;
  return end_progress(stage, journal, roll_back(stage, journal, &second))
             ? fail(why, "nothing was applied: %s", why->message)
             : fail(why, "the apply failed (%s), and the next command will roll it back (%s)", why->message,
                    second.message);
}

bool journal_apply(struct stage *stage, struct journal *journal, struct spot content, struct failure *why) {
  bool applied = apply(stage, journal, content, why);
  descriptor_close(&journal->directory);
  return applied;
}

static bool check_undo(struct stage *stage, struct undoing *undoing, struct failure *why) {
  list_each(step, &undoing->journal.steps) {
    if (strings_contain(undoing->unsaved, step->path)) {
      return fail(why, "nothing was undone: %s has unsaved edits; write or drop them first", step->path);
    }
    if (!undoing->force && !tree_matches(&stage->real, step->path, &step->new) &&
        !tree_matches(&stage->real, step->path, &step->old) &&
        spot_look(tree_spot(&stage->real, step->path)).form != FORM_UNKNOWN) {
      undoing->in_the_way = step->path;
      return fail(why, "nothing was undone: %s has changed since the apply; forcing the undo overwrites it",
                  step->path);
    }
  }
  return true;
}

/* An index that git has only refreshed since the apply counts as the one that was applied. */
static bool load_for_undo(struct stage *stage, const char *name, struct journal *journal, struct failure *why) {
  if (!journal_load(stage, name, journal, why)) {
    return false;
  }
  list_each(step, &journal->steps) {
    if (is_git_index(step->path)) {
      struct spot real = tree_spot(&stage->real, step->path);
      struct version now = spot_sum(real, spot_look(real));
      bool alike = indexes_alike(stage->arena, real, journal_content(stage->arena, journal, step, false));
      step->new = alike ? now : step->new;
    }
  }
  return true;
}

bool journal_undo(struct stage *stage, struct undoing *undoing, struct failure *why) {
  struct journal *journal = &undoing->journal;
  enum course course = undoing->force ? COURSE_FORCE_UNDO : COURSE_UNDO;
  bool undone = load_for_undo(stage, undoing->action.name, journal, why) && check_undo(stage, undoing, why) &&
                advance(stage, undoing->action.name, "undoing", why) &&
                (end_progress(stage, journal, finish_undo(stage, journal, course, why)) ||
                 fail(why, "the next command will finish the undo: %s", why->message));
  descriptor_close(&journal->directory);
  return undone;
}

static bool resume_undo(struct stage *stage, const struct journal *journal, struct failure *why) {
  return finish_undo(stage, journal, COURSE_UNDO, why);
}

bool journal_recover(struct stage *stage, struct failure *why) {
  static const struct {
    const char *name;
    bool (*load)(struct stage *stage, const char *name, struct journal *journal, struct failure *why);
    bool (*resume)(struct stage *stage, const struct journal *journal, struct failure *why);
    const char *note;
  } states[] = {
      {"applying", journal_load, roll_back, "an interrupted apply was rolled back; its changes are still staged"},
      {"applied", journal_load, finish_apply, "an interrupted apply was finished"},
      {"undoing", load_for_undo, resume_undo, "an interrupted undo was finished"}};
  if (has(stage, "applying") && !has(stage, "applying/steps") && !journal_drop(stage, "applying", why)) {
    return false;
  }
  for (size_t i = 0; i < COUNT_OF(states); i++) {
    if (!has(stage, states[i].name)) {
      continue;
    }
    struct journal journal;
    bool resumed = states[i].load(stage, states[i].name, &journal, why) && states[i].resume(stage, &journal, why);
    descriptor_close(&journal.directory);
    if (!resumed) {
      return fail(why, "cannot recover from an interrupted apply or undo: %s", why->message);
    }
    list_push(stage->arena, &stage->notes, states[i].note);
  }
  return true;
}
