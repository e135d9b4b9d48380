/* Every new file is written and synced under a scratch name before anything is replaced. What follows needs no room
 * but for directories, and each file changes in one rename. */
#include "tree/transfer.h"

#include "os/descriptor.h"
#include "tree/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COUNTED_PASSES = 2 };

struct run {
  const struct transfer *transfer;
  struct tree *tree;
  int scratch;
  size_t done;
  struct failure *why;
};

struct move {
  const char *path;
  struct transfer_step *step;
  const struct version *from, *to;
  struct spot waiting;
};

bool tree_matches(struct tree *tree, const char *path, const struct version *version) {
  struct spot spot = tree_spot(tree, path);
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

static struct spot spot_of(const struct run *self, const struct move *move) {
  return tree_spot(self->tree, move->path);
}

static bool failed(const struct run *self, const struct move *move) {
  return fail_errno(self->why, "cannot change %s", move->path);
}

static bool changed_meanwhile(const struct run *self, const struct move *move) {
  move->step->left = true;
  return self->transfer->if_changed != IF_CHANGED_FAIL ||
         fail(self->why, "%s changed while it was being applied", move->path);
}

static bool may_replace(const struct run *self, const struct move *move, const struct version *now) {
  return (self->transfer->if_changed == IF_CHANGED_REPLACE && !is_directory(now)) ||
         tree_matches(self->tree, move->path, move->from);
}

static bool open_up(struct run *self, const struct move *move) {
  if (!is_directory(move->from) && !is_directory(move->to)) {
    return true;
  }
  struct version now = spot_look(spot_of(self, move));
  if (is_directory(&now) && (now.mode & S_IRWXU) != S_IRWXU) {
    (void)spot_set_mode(spot_of(self, move), now.mode | S_IRWXU); /* if this was needed, a later pass says so */
  }
  return true;
}

static bool prepare(struct run *self, const struct move *move) {
  const struct transfer *transfer = self->transfer;
  if (!has_content(move->to) || tree_matches(self->tree, move->path, move->to)) {
    return true;
  }
  if (self->scratch < 0) {
    struct spot scratch = {self->tree->root, transfer->scratch};
    self->scratch = mkdirat(scratch.parent, scratch.name, S_IRWXU) == 0 ? spot_open_directory(scratch) : -1;
  }
  struct spot waiting = {self->scratch, move->waiting.name};
  return (self->scratch >= 0 && transfer->write(transfer->context, move->step, waiting)) ||
         fail_errno(self->why, "cannot write %s", move->path);
}

/* Takes away what a rename cannot replace. */
static bool clear(struct run *self, const struct move *move) {
  if (move->to->form != FORM_ABSENT && !is_directory(move->to) && !is_directory(move->from)) {
    return true;
  }
  struct version now = spot_look(spot_of(self, move));
  if (now.form == FORM_ABSENT || (move->to->form != FORM_ABSENT && is_directory(&now) == is_directory(move->to))) {
    return true;
  }
  if (!may_replace(self, move, &now)) {
    return move->to->form != FORM_ABSENT || changed_meanwhile(self, move);
  }
  struct spot spot = spot_of(self, move);
  if (unlinkat(spot.parent, spot.name, is_directory(&now) ? AT_REMOVEDIR : 0) == 0) {
    return true;
  }
  return errno == ENOTEMPTY ? changed_meanwhile(self, move) : failed(self, move);
}

static bool place(struct run *self, const struct move *move) {
  if (move->to->form == FORM_ABSENT || move->to->form == FORM_SPECIAL) {
    return true;
  }
  struct version now = spot_look(spot_of(self, move));
  if (is_directory(move->to) ? is_directory(&now) : spot_look(move->waiting).form == FORM_ABSENT) {
    return true;
  }
  bool cleared = now.form == FORM_ABSENT && (!has_content(move->from) || is_directory(move->to));
  if (spot_of(self, move).parent == -1 || is_directory(&now) || (!cleared && !may_replace(self, move, &now))) {
    return changed_meanwhile(self, move);
  }
  struct spot spot = spot_of(self, move);
  return (is_directory(move->to) ? mkdirat(spot.parent, spot.name, S_IRWXU)
                                 : renameat(move->waiting.parent, move->waiting.name, spot.parent, spot.name)) == 0 ||
         failed(self, move);
}

static bool close_down(struct run *self, const struct move *move) {
  if (!is_directory(move->to)) {
    return true;
  }
  struct version now = spot_look(spot_of(self, move));
  return !is_directory(&now) || now.mode == move->to->mode || spot_set_mode(spot_of(self, move), move->to->mode) ||
         failed(self, move);
}

static const struct pass {
  bool (*act)(struct run *self, const struct move *move);
  bool children_first, then_sync;
} passes[] = {{open_up}, {prepare, .then_sync = true}, {clear, true}, {place}, {close_down, true, true}};

static bool run_pass(struct run *self, const struct pass *pass) {
  const struct transfer *transfer = self->transfer;
  size_t count = transfer->steps.count;
  for (size_t i = 0; i < count; i++) {
    size_t index = pass->children_first ? count - 1 - i : i;
    struct transfer_step *step = &transfer->steps.items[index];
    char name[24];
    (void)snprintf(name, sizeof name, "%zu", index);
    if (!pass->act(self, &(struct move){step->path, step, &step->from, &step->to, {self->scratch, name}})) {
      return false;
    }
    if (transfer->progress && (pass->act == prepare || pass->act == place)) {
      transfer->progress(transfer->context, self->done++ / COUNTED_PASSES, count);
    }
  }
  return !pass->then_sync || file_system_sync(self->tree->root) || fail_errno(self->why, "cannot sync the project");
}

bool transfer_run(const struct transfer *transfer, struct failure *why) {
  struct run self = {transfer, transfer->tree, .scratch = -1, .why = why};
  bool going =
      tree_remove_at(self.tree->root, transfer->scratch) || fail_errno(why, "cannot remove %s", transfer->scratch);
  for (size_t i = 0; i < COUNT_OF(passes) && going; i++) {
    going = run_pass(&self, &passes[i]);
  }
  descriptor_close(&self.scratch);
  bool tidy = tree_remove_at(self.tree->root, transfer->scratch);
  return going && (tidy || fail_errno(why, "cannot remove %s", transfer->scratch));
}
