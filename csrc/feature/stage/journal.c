#include "feature/stage/journal.h"

#include "base/path.h"
#include "feature/stage/upper.h"
#include "os/descriptor.h"
#include "tree/system.h"
#include "tree/transfer.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char header[] = "flemma-sandbox journal 2", old_header[] = "flemma-sandbox journal 1";
static const char trailer[] = "end", scratch_prefix[] = ".flemma-apply-";

/* Where the journal keeps one content of a step. */
static struct spot journal_content(struct arena *arena, const struct journal *journal, const struct step *step,
                                   bool old) {
  const char *name = text_format(arena, "%zu.%s", (size_t)(step - journal->steps.items), old ? "old" : "new");
  return (struct spot){journal->directory, name, true};
}

static bool write_steps(struct stage *stage, const struct journal *journal) {
  struct buffer text = {.arena = stage->arena};
  buffer_append(&text, header, sizeof header);
  buffer_append(&text, journal->scratch, strlen(journal->scratch) + 1);
  list_each(step, &journal->steps) {
    const char flags[] = {step->conflict ? 'c' : '-', step->partial ? 'p' : '-', ' '};
    version_write(&text, &step->old);
    version_write(&text, &step->new);
    buffer_append(&text, flags, sizeof flags);
    buffer_append(&text, step->path, strlen(step->path) + 1);
  }
  buffer_append(&text, trailer, sizeof trailer);
  cleanup_fd int fd = openat(journal->directory, "draft", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  return fd >= 0 && descriptor_write(fd, text.bytes, text.length) && fsync(fd) == 0 &&
         renameat(journal->directory, "draft", journal->directory, "steps") == 0;
}

static bool read_step(const char *line, struct step *step) {
  const char *flags = version_read(version_read(line, &step->old), &step->new);
  if (!flags || strnlen(flags, 3) < 3) {
    return false;
  }
  *step = (struct step){flags + 3, step->old, step->new, flags[0] == 'c', flags[1] == 'p'};
  return path_is_plain(step->path);
}

static bool parse(struct arena *arena, const struct buffer *text, struct journal *journal) {
  if (text->length <= sizeof header || text_index(WORDS(header, old_header), text->bytes) < 0) {
    return false;
  }
  const char *line = journal->scratch = text->bytes + sizeof header;
  while ((line += strlen(line) + 1) < text->bytes + text->length && !text_equal(line, trailer)) {
    struct step step;
    if (!read_step(line, &step)) {
      return false;
    }
    list_push(arena, &journal->steps, step);
  }
  return line < text->bytes + text->length && text_after(journal->scratch, scratch_prefix) &&
         !strchr(journal->scratch, '/');
}

static bool load(struct stage *stage, const char *name, struct journal *journal, struct failure *why) {
  struct buffer text = {.arena = stage->arena};
  *journal = (struct journal){.directory = spot_open_directory((struct spot){stage->directory, name})};
  if (journal->directory < 0 || !spot_read((struct spot){journal->directory, "steps"}, FORM_FILE, SIZE_MAX, &text)) {
    return fail_errno(why, "cannot read the journal %s", stage_file(stage, name));
  }
  if (!parse(stage->arena, &text, journal)) {
    return fail(why,
                "the journal %s is damaged or of another version; it holds the files that were replaced, so look "
                "at it before you remove it",
                stage_file(stage, name));
  }
  for (size_t i = 0; text_equal(text.bytes, old_header) && i < journal->steps.count; i++) {
    struct step *step = &journal->steps.items[i];
    struct spot real = tree_spot(&stage->real, step->path);
    version_upgrade(&step->old, real, journal_content(stage->arena, journal, step, true));
    version_upgrade(&step->new, real, journal_content(stage->arena, journal, step, false));
  }
  return true;
}

static bool has(const struct stage *stage, const char *name) {
  return faccessat(stage->directory, name, F_OK, 0) == 0;
}

static bool advance(struct stage *stage, const char *from, const char *to, struct failure *why) {
  return (renameat(stage->directory, from, stage->directory, to) == 0 && fsync(stage->directory) == 0) ||
         fail_errno(why, "cannot update the journal in %s", stage->path);
}

static bool drop(struct stage *stage, const char *name, struct failure *why) {
  return !has(stage, name) || stage_throw_away(stage, (struct spot){stage->directory, name}) ||
         fail_errno(why, "cannot remove %s", stage_file(stage, name));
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
  return baseline_save(stage, why);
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
  return rebase(stage, journal, true, why) && drop(stage, "last", why) && advance(stage, "applied", "last", why);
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
  return drop(stage, "applying", why);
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
         drop(stage, "undoing", why);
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

bool journal_apply(struct stage *stage, struct journal *journal, struct spot content, struct failure *why) {
  struct spot place = {stage->directory, "applying"};
  journal->scratch = text_format(stage->arena, "%s%x-%llx", scratch_prefix, getpid(), clock_milliseconds());
  cleanup_fd int directory = mkdirat(place.parent, place.name, S_IRWXU) == 0 ? spot_open_directory(place) : -1;
  journal->directory = directory;
  if (directory < 0 || !write_steps(stage, journal)) {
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

static bool check_undo(struct stage *stage, const struct journal *journal, bool force, const struct strings *unsaved,
                       struct failure *why) {
  list_each(step, &journal->steps) {
    if (strings_contain(unsaved, step->path)) {
      return fail(why, "nothing was undone: %s has unsaved edits; write or drop them first", step->path);
    }
    if (!force && !tree_matches(&stage->real, step->path, &step->new) &&
        !tree_matches(&stage->real, step->path, &step->old) &&
        spot_look(tree_spot(&stage->real, step->path)).form != FORM_UNKNOWN) {
      return fail(why, "nothing was undone: %s has changed since the apply; forcing the undo overwrites it",
                  step->path);
    }
  }
  return true;
}

bool journal_undo(struct stage *stage, struct journal *journal, bool force, const struct strings *unsaved,
                  struct failure *why) {
  if (!has(stage, "last")) {
    return fail(why, "there is no apply to undo");
  }
  bool undone =
      load(stage, "last", journal, why) && check_undo(stage, journal, force, unsaved, why) &&
      advance(stage, "last", "undoing", why) &&
      (end_progress(stage, journal, finish_undo(stage, journal, force ? COURSE_FORCE_UNDO : COURSE_UNDO, why)) ||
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
    bool (*resume)(struct stage *stage, const struct journal *journal, struct failure *why);
    const char *note;
  } states[] = {{"applying", roll_back, "an interrupted apply was rolled back; its changes are still staged"},
                {"applied", finish_apply, "an interrupted apply was finished"},
                {"undoing", resume_undo, "an interrupted undo was finished"}};
  if (has(stage, "applying") && !has(stage, "applying/steps") && !drop(stage, "applying", why)) {
    return false;
  }
  for (size_t i = 0; i < COUNT_OF(states); i++) {
    if (!has(stage, states[i].name)) {
      continue;
    }
    struct journal journal;
    bool resumed = load(stage, states[i].name, &journal, why) && states[i].resume(stage, &journal, why);
    descriptor_close(&journal.directory);
    if (!resumed) {
      return fail(why, "cannot recover from an interrupted apply or undo: %s", why->message);
    }
    list_push(stage->arena, &stage->notes, states[i].note);
  }
  return true;
}
