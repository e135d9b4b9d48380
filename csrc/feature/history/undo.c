/* `undo`, from the choice to the report. */
#include "feature/history/choice.h"

#include "base/path.h"
#include "feature/history/client.h"
#include "feature/history/rules.h"
#include "os/descriptor.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* One that has no history has nothing to undo either, which the choice will say. */
static bool take_turn(const struct plan *plan, int *lock, struct failure *why) {
  const char *path = path_join(plan->arena, history_directory(plan), "undoing");
  *lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (*lock < 0) {
    return errno == ENOENT || fail_errno(why, "cannot open %s", path);
  }
  return flock(*lock, LOCK_EX | LOCK_NB) == 0 ||
         fail(why, "another undo is running in this project; wait for it to end");
}

/* The workspace's own mode is in no entry, and `chmod -R` changes it too. */
static bool open_workspace(const struct plan *plan, struct failure *why) {
  const char *path = plan->workspace->path;
  struct stat info;
  if (lstat(path, &info) != 0 || (info.st_mode & S_IRWXU) == S_IRWXU || info.st_uid != geteuid()) {
    return true;
  }
  if (!spot_set_mode((struct spot){AT_FDCWD, path}, (info.st_mode & 07777) | S_IRWXU)) {
    return fail_errno(why, "cannot change the mode of %s", path);
  }
  history_tell(plan->arena, text_format(plan->arena, "%s had mode %03o; you may now read, write and enter it", path,
                                        info.st_mode & 0777));
  return true;
}

static bool is_locked_out(const struct history *history, const struct delta *delta) {
  const struct catalog_node *node = catalog_find(&history->store.catalog, delta->path);
  unsigned rights = kept_is_directory(&delta->new) ? S_IRUSR | S_IXUSR : S_IRUSR;
  return delta->new.gap == GAP_UNREADABLE && delta->old.gap != GAP_UNREADABLE &&node &&
         node->kept.gap == GAP_UNREADABLE && node->kept.mode == delta->new.mode && (delta->new.mode &rights) != rights;
}

/* A command that made something unreadable has hidden what it did there. Opening that up is recorded as the end of the
 * command's entry, along with all that it brings to light. Sets `opened` if anything was. */
static bool open_up(struct inquiry *self, const struct history_entry *entry, const struct strings *paths, bool *opened,
                    struct failure *why) {
  const struct plan *plan = self->history.plan;
  struct deltas deltas = entry_deltas(&self->history, entry, paths);
  struct recording recording = recording_new(plan, entry->cause, history_tell, self->arena);
  struct recorded recorded;
  cleanup_fd int root = open(plan->workspace->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  struct tree tree = tree_at(self->arena, root, false);
  recording.flags = BEGIN_CONFINED;
  recording.entry = entry->number;
  bool going = true;
  list_each(delta, &deltas) {
    if (going && root >= 0 && is_locked_out(&self->history, delta)) {
      going = recording.socket >= 0 || recording_begin(&recording, why);
      unsigned rights = kept_is_directory(&delta->new) ? S_IRWXU : S_IRUSR;
      *opened |= going && spot_set_mode(tree_spot(&tree, delta->path), delta->new.mode | rights);
    }
  }
  tree_forget(&tree);
  return going && (recording.socket < 0 || recording_end(&recording, true, &recorded, why));
}

static bool open_all_up(struct inquiry *self, const struct undo_request *request, struct failure *why) {
  bool opened = true;
  for (int round = 0; opened && round <= DEEPEST_PATH; round++) {
    opened = false;
    list_each(entry, &self->history.entries) {
      if (entry->number > 0 && undo_selects(&(struct undo){.request = request}, entry->number) &&
          !open_up(self, entry, &request->paths, &opened, why)) {
        return false;
      }
    }
    if (opened && !history_reload(&self->history, why)) {
      return false;
    }
  }
  return true;
}

/* They may have been dropped since they were chosen. */
static bool are_all_there(const struct inquiry *self, const struct undo_request *request, struct failure *why) {
  list_each(number, &request->numbers) {
    if (!history_find(&self->history, entry_id(self->arena, *number), why)) {
      return false;
    }
  }
  return true;
}

/* The entry before those that this undo took back, if no undo has taken that back already. */
static const char *next_to_undo(const struct inquiry *self, const struct undo_request *request) {
  const struct history *history = &self->history;
  LIST(long) undone = {0};
  list_each(number, &request->numbers) {
    list_push(self->arena, &undone, *number);
  }
  for (size_t i = history->entries.count; i-- > 0;) {
    const struct history_entry *entry = &history->entries.items[i];
    bool gone = false;
    list_each(number, &undone) {
      gone |= *number == entry->number;
    }
    if (gone && entry_is_undo(entry) && entry->finished) {
      return NULL; /* this went forward */
    }
    list_each(number, value_get_items(value_get(entry->cause, "undo"), "entries")) {
      list_push(self->arena, &undone, (long)number->value->number);
    }
    if (!gone && entry->number > 0 && !entry_is_undo(entry)) {
      return entry->number < request->numbers.items[0] ? entry_id(self->arena, entry->number) : NULL;
    }
  }
  return NULL;
}

static void add_line(struct inquiry *self, const char *line) {
  buffer_add(&self->text, text_format(self->arena, "%s\n", line));
}

static void report(struct inquiry *self, const struct undo *undo, const struct undo_choice *choice, const char *id) {
  struct arena *arena = self->arena;
  struct value *undone = value_list(arena), *held = value_list(arena), *merges = value_list(arena);
  struct summary summary = {0};
  struct names merged = {0}, excluded = {0};
  list_each(item, undo) {
    if (reversal_acts(undo, item)) {
      value_append(arena, undone, value_string(arena, item->path));
      summary_add(arena, &summary, &(struct delta){item->path, item->now, item->want.kept});
    }
    if (item->merged) {
      value_append(arena, merges, value_string(arena, item->path));
      names_add(arena, &merged, item->path, "");
    }
    if (item->excluded) {
      names_add(arena, &excluded, item->path, "");
    }
    if (item->held && !item->held_by_another) {
      struct value *record = value_map(arena);
      value_set_string(arena, record, "path", item->shown_as ? item->shown_as : item->path);
      value_set_string(arena, record, "reason", item->held);
      value_append(arena, held, record);
    }
  }
  const char *done = summary_text(arena, &summary, true), *next = next_to_undo(self, &choice->request);
  add_line(self,
           done ? text_format(arena, "Undid %s: %s.", choice->what, done)
                : text_format(arena, held->count > 0 ? "Nothing of %s was undone." : "Nothing of %s is left to undo.",
                              choice->what));
  if (merged.count > 0) {
    add_line(self, text_format(arena, "Later edits to %s are kept.", names_text(arena, &merged, "files")));
  }
  if (excluded.count > 0) {
    add_line(self, text_format(arena, "Not covered, since it can be rebuilt (policy.history.exclude): %s.",
                               names_text(arena, &excluded, "paths")));
  }
  value_set_string(arena, self->report, "summary", text_trimmed(arena, buffer_text(&self->text)));
  value_set_string(arena, self->report, "entry", id);
  value_set_string(arena, self->report, "next", next);
  value_set(arena, self->report, "undone", undone);
  value_set(arena, self->report, "merged", merges);
  value_set(arena, self->report, "held", held);
  if (id && done) {
    add_line(self, text_format(arena, "`undo %s` reverses this%s.", id,
                               next ? text_format(arena, ", and `undo %s` goes further back", next) : ""));
  }
  self->status = held->count > 0;
}

bool inquiry_undo(struct inquiry *self, struct failure *why) {
  const struct plan *plan = self->history.plan;
  cleanup_fd int lock = -1;
  struct undo_choice choice;
  if (!take_turn(plan, &lock, why) || (lock >= 0 && !open_workspace(plan, why)) ||
      !history_open(&self->history, plan, why) || !undo_choose(self, &choice, why) ||
      !open_all_up(self, &choice.request, why)) {
    return false;
  }
  struct recording recording = recording_new(plan, choice.cause, history_tell, self->arena);
  struct undo undo = {self->arena, &self->history, &choice.request};
  struct recorded recorded;
  struct failure late;
  recording.flags = BEGIN_THOROUGH;
  recording.entry = choice.continues;
  if (!recording_begin(&recording, why)) {
    return fail(why, "nothing was undone, since the undo itself could not be recorded: %s", why->message);
  }
  bool planned =
      history_reload(&self->history, why) && are_all_there(self, &choice.request, why) && undo_plan(&undo, why);
  bool written = planned && undo_write(&undo, driven_progress(self->invocation), why);
  if (!recording_end(&recording, written, &recorded, &late)) {
    history_tell(self->arena,
                 text_format(self->arena, "warning: the undo is not in the history yet: %s", late.message));
  }
  if (written) {
    report(self, &undo, &choice, recorded.id);
  }
  return written || (planned && fail(why, "%s; put that right, and undo again", why->message));
}
