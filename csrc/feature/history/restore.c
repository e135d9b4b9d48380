/* Writing what an undo has planned. */
#include "feature/history/reversal.h"

#include "feature/history/scan.h"
#include "os/descriptor.h"
#include "tree/transfer.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct restoring {
  struct undo *undo;
  void (*progress)(size_t done, size_t total);
};

static bool write_to(void *fd, const void *bytes, size_t length) {
  return descriptor_write(*(int *)fd, bytes, length);
}

static bool write_side(void *context, const struct transfer_step *step, struct spot spot) {
  const struct undo *undo = ((struct restoring *)context)->undo;
  const struct side *side = &((const struct reversal *)step->source)->want;
  if (side->kept.form == FORM_LINK) {
    struct buffer target = {.arena = undo->arena};
    return side_read(undo, side, &target) && symlinkat(buffer_text(&target), spot.parent, spot.name) == 0;
  }
  int fd = openat(spot.parent, spot.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  bool whole = fd >= 0 &&
               (side->text ? write_to(&fd, side->text->bytes, side->text->length)
                           : pack_stream(&undo->history->store.pack, &side->kept, write_to, &fd)) &&
               fchmod(fd, side->kept.mode) == 0;
  int error = errno;
  bool closed = fd >= 0 && close(fd) == 0;
  errno = whole ? errno : error;
  return whole && closed;
}

static void show_progress(void *context, size_t done, size_t total) {
  const struct restoring *self = context;
  if (self->progress) {
    self->progress(done, total);
  }
}

static bool matches_file(void *fd, const void *bytes, size_t length) {
  char chunk[65536];
  return length <= sizeof chunk && descriptor_read_all(*(int *)fd, chunk, length) && memcmp(chunk, bytes, length) == 0;
}

/* Only what the history holds may be replaced, or the undo could not be undone. The stamp is taken first, so that the
 * transfer notices any later write. */
static bool is_as_recorded(const struct undo *self, struct spot spot, const struct kept *kept, struct version *found) {
  *found = spot_look(spot);
  found->sum = 1;
  if (!kept_is_file(kept)) {
    return found->form == kept->form || (found->form == FORM_SPECIAL && kept->form == FORM_ABSENT);
  }
  if (found->form != kept->form || found->size != kept->size || found->mode != kept->mode) {
    return false;
  }
  if (kept->form == FORM_LINK) {
    struct buffer there = {.arena = self->arena}, recorded = there;
    return spot_read(spot, FORM_LINK, SIZE_MAX, &there) && pack_read(&self->history->store.pack, kept, &recorded) &&
           text_equal(buffer_text(&there), buffer_text(&recorded));
  }
  cleanup_fd int fd = openat(spot.parent, spot.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  return fd >= 0 && pack_stream(&self->history->store.pack, kept, matches_file, &fd);
}

static const char changed_meanwhile[] = "it changed while it was being undone";

/* A directory that keeps us out gets a step too, so that its mode is lifted and put back. */
static struct transfer_steps make_steps(struct undo *self, struct tree *tree) {
  struct transfer_steps steps = {0};
  list_each(item, self) {
    struct transfer_step step = {item->path, .to = kept_version(&item->want.kept), .source = item};
    bool closed = item->on_the_way && kept_is_directory(&item->now) && (item->now.mode & S_IRWXU) != S_IRWXU;
    step.to.sum = 1; /* which no file has, so that each is written */
    if (!closed && !reversal_acts(self, item)) {
      continue;
    }
    if (is_as_recorded(self, tree_spot(tree, item->path), &item->now, &step.from)) {
      list_push(self->arena, &steps, step);
    } else {
      reversal_hold(item, changed_meanwhile);
    }
  }
  return steps;
}

bool undo_write(struct undo *self, void (*progress)(size_t done, size_t total), struct failure *why) {
  const char *workspace = self->history->plan->workspace->path;
  cleanup_fd int root = open(workspace, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (root < 0) {
    return fail_errno(why, "cannot open %s", workspace);
  }
  struct tree tree = tree_at(self->arena, root, false);
  struct transfer transfer = {&tree,
                              make_steps(self, &tree),
                              UNDO_SCRATCH,
                              IF_CHANGED_LEAVE,
                              write_side,
                              show_progress,
                              &(struct restoring){self, progress}};
  bool done = transfer_run(&transfer, why);
  tree_forget(&tree);
  show_progress(transfer.context, transfer.steps.count, transfer.steps.count);
  list_each(step, &transfer.steps) {
    if (step->left) {
      bool full = is_directory(&step->from) && !is_directory(&step->to);
      reversal_hold((struct reversal *)step->source,
                    full ? "a socket or a pipe is in it, or something new" : changed_meanwhile);
    }
  }
  return done;
}
