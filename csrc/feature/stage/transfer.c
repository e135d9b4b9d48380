/* Every new file is written and synced under a scratch name before anything is replaced. What follows needs no room
 * but for directories, and each file changes in one rename. */
#include "feature/stage/journal.h"

#include "os/descriptor.h"
#include "tree/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct transfer {
  struct stage *stage;
  const struct journal *journal;
  enum course course;
  int scratch;
  size_t done;
  struct failure *why;
};

/* One step, in the direction of travel. */
struct move {
  const char *path;
  const struct step *step;
  const struct version *from, *to;
  struct spot waiting;
};

bool real_matches(struct stage *stage, const char *path, const struct version *version) {
  struct spot spot = tree_spot(&stage->real, path);
  struct version now = spot_look(spot);
  if (now.form != version->form || !has_content(&now)) {
    return now.form == version->form;
  }
  if (now.mode != version->mode || now.size != version->size) {
    return false;
  }
  now = now.stamp == version->stamp ? *version : spot_sum(spot, now);
  return now.sum == version->sum || !(now.mode & S_IRUSR); /* of a file that we may not read, that is all we know */
}

static struct spot real_spot(const struct transfer *self, const struct move *move) {
  return tree_spot(&self->stage->real, move->path);
}

static bool failed(const struct transfer *self, const struct move *move) {
  return fail_errno(self->why, "cannot change %s", move->path);
}

static bool changed_meanwhile(const struct transfer *self, const struct move *move) {
  if (self->course == COURSE_APPLY) {
    return fail(self->why, "%s changed while it was being applied", move->path);
  }
  list_push(self->stage->arena, &self->stage->notes,
            text_format(self->stage->arena, "%s has changed since the apply, and is left as it is", move->path));
  return true;
}

static bool may_replace(const struct transfer *self, const struct move *move, const struct version *now) {
  return (self->course == COURSE_FORCE_UNDO && !is_directory(now)) || real_matches(self->stage, move->path, move->from);
}

static bool open_up(struct transfer *self, const struct move *move) {
  if (!is_directory(move->from) && !is_directory(move->to)) {
    return true;
  }
  struct version now = spot_look(real_spot(self, move));
  if (is_directory(&now) && (now.mode & S_IRWXU) != S_IRWXU) {
    (void)spot_set_mode(real_spot(self, move), now.mode | S_IRWXU); /* if this was needed, a later pass says so */
  }
  return true;
}

static bool prepare(struct transfer *self, const struct move *move) {
  struct stage *stage = self->stage;
  if (!has_content(move->to) || real_matches(stage, move->path, move->to)) {
    return true;
  }
  struct spot source = journal_content(stage->arena, self->journal, move->step, self->course != COURSE_APPLY);
  if (self->course == COURSE_ROLL_BACK && spot_look(source).form == FORM_ABSENT) {
    return true; /* the apply ended before it had kept this, so the difference is the user's */
  }
  if (self->scratch < 0) {
    struct spot scratch = {stage->real.root, self->journal->scratch};
    self->scratch = mkdirat(scratch.parent, scratch.name, S_IRWXU) == 0 ? spot_open_directory(scratch) : -1;
  }
  struct spot waiting = {self->scratch, move->waiting.name};
  bool share = self->course == COURSE_ROLL_BACK;
  return (self->scratch >= 0 && spot_copy(source, waiting, move->to, share)) ||
         fail_errno(self->why, "cannot write %s", move->path);
}

/* Takes away what a rename cannot replace. */
static bool clear(struct transfer *self, const struct move *move) {
  if (move->to->form != FORM_ABSENT && !is_directory(move->to) && !is_directory(move->from)) {
    return true;
  }
  struct version now = spot_look(real_spot(self, move));
  if (now.form == FORM_ABSENT || (move->to->form != FORM_ABSENT && is_directory(&now) == is_directory(move->to))) {
    return true;
  }
  if (!may_replace(self, move, &now)) {
    return move->to->form != FORM_ABSENT || changed_meanwhile(self, move);
  }
  struct spot spot = real_spot(self, move);
  if (unlinkat(spot.parent, spot.name, is_directory(&now) ? AT_REMOVEDIR : 0) == 0) {
    return true;
  }
  return errno == ENOTEMPTY ? changed_meanwhile(self, move) : failed(self, move);
}

static bool place(struct transfer *self, const struct move *move) {
  if (move->to->form == FORM_ABSENT || move->to->form == FORM_SPECIAL) {
    return true;
  }
  struct version now = spot_look(real_spot(self, move));
  if (is_directory(move->to) ? is_directory(&now) : spot_look(move->waiting).form == FORM_ABSENT) {
    return true;
  }
  bool cleared = now.form == FORM_ABSENT && (!has_content(move->from) || is_directory(move->to));
  if (real_spot(self, move).parent == -1 || is_directory(&now) || (!cleared && !may_replace(self, move, &now))) {
    return changed_meanwhile(self, move);
  }
  struct spot spot = real_spot(self, move);
  return (is_directory(move->to) ? mkdirat(spot.parent, spot.name, S_IRWXU)
                                 : renameat(move->waiting.parent, move->waiting.name, spot.parent, spot.name)) == 0 ||
         failed(self, move);
}

static bool close_down(struct transfer *self, const struct move *move) {
  if (!is_directory(move->to)) {
    return true;
  }
  struct version now = spot_look(real_spot(self, move));
  return !is_directory(&now) || now.mode == move->to->mode || spot_set_mode(real_spot(self, move), move->to->mode) ||
         failed(self, move);
}

static const struct pass {
  bool (*act)(struct transfer *self, const struct move *move);
  bool children_first, then_sync;
} passes[] = {{open_up}, {prepare, .then_sync = true}, {clear, true}, {place}, {close_down, true, true}};

static bool run_pass(struct transfer *self, const struct pass *pass) {
  size_t count = self->journal->steps.count;
  bool undoes = self->course == COURSE_UNDO || self->course == COURSE_FORCE_UNDO;
  for (size_t i = 0; i < count; i++) {
    size_t index = pass->children_first ? count - 1 - i : i;
    const struct step *step = &self->journal->steps.items[index];
    bool forward = self->course == COURSE_APPLY;
    char name[24];
    (void)snprintf(name, sizeof name, "%zu", index);
    struct move move = {
        step->path, step, forward ? &step->old : &step->new, forward ? &step->new : &step->old, {self->scratch, name}};
    if (!pass->act(self, &move)) {
      return false;
    }
    if (self->stage->progress && (pass->act == prepare || pass->act == place)) {
      self->stage->progress(self->done++ / (undoes ? UNDO_LAPS : TRANSFER_LAPS), count);
    }
  }
  return !pass->then_sync || file_system_sync(self->stage->real.root) ||
         fail_errno(self->why, "cannot sync the project");
}

bool transfer(struct stage *stage, const struct journal *journal, enum course course, struct failure *why) {
  struct transfer self = {stage, journal, course, .scratch = -1, .why = why};
  bool going =
      tree_remove_at(stage->real.root, journal->scratch) || fail_errno(why, "cannot remove %s", journal->scratch);
  for (size_t i = 0; i < COUNT_OF(passes) && going; i++) {
    going = run_pass(&self, &passes[i]);
  }
  descriptor_close(&self.scratch);
  bool tidy = tree_remove_at(stage->real.root, journal->scratch);
  return going && (tidy || fail_errno(why, "cannot remove %s", journal->scratch));
}
