#include "feature/aside/check.h"

#include "base/path.h"
#include "config/project_file.h"
#include "feature/aside/linked_worktrees.h"
#include "feature/aside/own_changes.h"
#include "feature/aside/reach.h"
#include "feature/aside/repositories.h"
#include "feature/aside/sight.h"
#include "feature/aside/store.h"
#include "host/git_index.h"
#include "host/git_judge.h"
#include "host/git_sources.h"
#include "host/repository.h"
#include "os/descriptor.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

enum { LONGEST_SAVE_MS = 500, LARGEST_JUDGED = 4 << 20, MOST_NAMED = 5, DEEPEST = 40 };

struct pass {
  const struct check *check;
  struct baseline *baseline;
  struct arena *arena;
  struct subject *subject;
  bool acts;  /* else it only looks */
  bool found; /* something to act on */
  bool told_unreachable;
};

static void alarm_of(const struct pass *self, const char *text) {
  if (!strings_contain(self->check->alarms, text)) {
    list_push(self->baseline->arena, self->check->alarms, text_copy(self->baseline->arena, text));
  }
}

/* For what is left as it is, which is said once, at the end. */
static void report(const struct pass *self, const char *path, const char *change, const char *advice) {
  if (!self->check->live && !self->subject->nested) {
    alarm_of(self, text_format(self->arena, "%s was %s while the command ran (%s)%s", path, change, self->subject->rule,
                               advice));
  }
}

static bool is_tracked(const struct pass *self, const char *path) {
  const char *worktree = self->baseline->worktree, *index = self->baseline->index;
  struct linked_worktrees others = linked_worktrees_of(self->arena, self->baseline->common);
  list_each(other, &others) {
    const char *top = path_parent(self->arena, other->pointer);
    if (path_contains(top, path) && (!path_contains(worktree, path) || path_contains(worktree, top))) {
      worktree = top;
      index = path_join(self->arena, other->own, "index");
    }
  }
  return path_contains(worktree, path) && !text_equal(worktree, path) &&
         git_index_holds(self->arena, index, path + strlen(worktree) + 1);
}

static const char *remarks(const struct pass *self, const char *path, bool is_new) {
  if (self->check->remark) {
    return self->check->remark;
  }
  bool tracked = is_tracked(self, path);
  return text_format(
      self->arena, "%s%s",
      !tracked ? ""
      : is_new ? " Git tracks it, and now shows it as deleted: do not commit that, as git commit -a would."
               : " Git tracks it, and may now show it as modified: do not commit that, as git commit -a would.",
      self->subject->lifted ? " It had been replaced from outside, so the change may be the user's own." : "");
}

static void set_aside(struct pass *self, struct spot spot, const char *path, const struct original *replacement,
                      const char *what) {
  const char *change = baseline_original(self->baseline, path) ? "changed" : "created";
  if (self->check->until && changed_at(spot) > self->check->until) {
    alarm_of(self,
             text_format(self->arena, "%s was %s after a launch that ended unchecked (%s). It has been left as it is.",
                         path, change, self->subject->rule));
    return;
  }
  self->found = true;
  if (!self->acts) {
    return;
  }
  what = text_format(self->arena, "%s was %s while the command ran (%s). %s%s", path, change, self->subject->rule, what,
                     remarks(self, path, !replacement));
  struct failure why;
  if (!store_put(self->check->host,
                 &(struct removal){spot, path, self->baseline->workspace, what, self->subject->rule, replacement,
                                   self->check->cover},
                 &why)) {
    alarm_of(self, why.message);
  }
}

static void undo(struct pass *self, struct spot spot, const char *path) {
  const struct original *original = baseline_original(self->baseline, path);
  if (original && original->bytes) {
    set_aside(self, spot, path, original, "The earlier version is back, and the changed one has been set aside.");
  } else if (store_gives_back(self->check->host, path)) {
    set_aside(self, spot, path, NULL, "It has been set aside, and counts only for this agent's later confined runs.");
  } else {
    set_aside(self, spot, path, NULL, "It would take effect outside the sandbox, so it has been set aside.");
  }
}

static bool is_unchanged(const struct pass *self, struct spot spot, const struct version *now,
                         const struct original *original) {
  struct buffer contents = {.arena = self->arena};
  if (!original || original->form != now->form || original->stamp == now->stamp) {
    return original && original->form == now->form;
  }
  return original->bytes && !(now->mode & ~original->mode & 0111) && now->size == original->length &&
         spot_read(spot, now->form, LARGEST_KEPT, &contents) && contents.length == original->length &&
         memcmp(buffer_text(&contents), original->bytes, original->length) == 0;
}

static void check_tree(struct pass *self, struct spot spot, const char *path, int depth) {
  const struct original *original = baseline_original(self->baseline, path);
  struct version now = spot_look(spot);
  bool hooks = depth == 0 && self->subject->content == CONTENT_HOOKS; /* which git init makes, for its samples */
  if (now.form == FORM_ABSENT || now.form == FORM_UNKNOWN) {
    return;
  }
  const struct original *former = self->subject->former ? baseline_original(self->subject->former, path) : NULL;
  bool was_directory = (original && original->form == FORM_DIRECTORY) ||
                       (former && former->form == FORM_DIRECTORY && former->stamp != UNLISTED);
  if (!is_directory(&now) || (!hooks && !was_directory)) {
    if (is_directory(&now) || (!is_unchanged(self, spot, &now, original) && !is_unchanged(self, spot, &now, former))) {
      undo(self, spot, path);
    }
    return;
  }
  if (original && original->stamp == UNLISTED) {
    if (changed_at(spot) >= self->baseline->began) {
      report(self, path, "changed", ". It is too large to be checked, so look at it before you go on.");
    }
    return;
  }
  cleanup_reach struct reach reach = {self->arena};
  struct directory entries = {0};
  int directory = depth < DEEPEST ? reach_into(&reach, spot) : -1;
  if (directory >= 0 && self->acts) {
    reach_allow_changes(&reach);
  }
  (void)(directory >= 0 && directory_list_at(self->arena, directory, &entries)); /* another user's, if it fails */
  list_each(entry, &entries) {
    if (!is_inert_name(self->subject, entry->name) && !text_after(entry->name, INERT_PREFIX)) {
      check_tree(self, (struct spot){directory, entry->name}, path_join(self->arena, path, entry->name), depth + 1);
    }
  }
}

static const char *name_some(struct arena *arena, const struct strings *names) {
  struct strings some = {0};
  for (size_t i = 0; i < names->count && some.count <= MOST_NAMED; i++) {
    strings_add_once(arena, &some, some.count < MOST_NAMED ? text_format(arena, "%.80s", names->items[i]) : "more");
  }
  return strings_join(arena, &some, ", ");
}

static void check_lines(struct pass *self, struct spot spot, const struct version *now,
                        const struct original *original) {
  const char *path = self->subject->path;
  struct buffer text = {.arena = self->arena}, earlier = {.arena = self->arena};
  if (now->form != FORM_FILE || !spot_read(spot, FORM_FILE, LARGEST_JUDGED, &text)) {
    undo(self, spot, path);
    return;
  }
  if (original && original->form == FORM_FILE && original->bytes) {
    buffer_append(&earlier, original->bytes, original->length);
  }
  struct git_sight sight = {names_unseen_objects, self->baseline};
  const char *directory = path_parent(self->arena, path);
  struct judgement judgement =
      self->subject->content == CONTENT_UNFINISHED ? git_judge_unfinished(self->arena, &text, &earlier, path_name(path))
      : self->subject->content == CONTENT_ALTERNATES
          ? git_judge_alternates(self->arena, &text, &earlier, path_parent(self->arena, directory), &sight)
          : git_judge_config(self->arena, &text, &earlier, directory, self->baseline->workspace, &sight);
  bool alternates = self->subject->content == CONTENT_ALTERNATES;
  if (self->subject->content != CONTENT_UNFINISHED &&
      !git_sources_mark(self->arena, self->check->host,
                        alternates ? path_parent(self->arena, path_parent(self->arena, directory)) : directory,
                        alternates, buffer_text(&earlier), buffer_text(&judgement.kept))) {
    undo(self, spot, path);
  } else if (judgement.removed.count > 0) {
    struct original kept = {
        path, FORM_FILE, now->mode | S_IRUSR, 0, buffer_text(&judgement.kept), judgement.kept.length};
    set_aside(self, spot, path, &kept,
              text_format(self->arena, "What %s has been taken out (%s), and the whole file set aside.",
                          judgement.unseen ? "names a repository that is out of the sandbox's sight"
                                           : "could run a program outside the sandbox",
                          name_some(self->arena, &judgement.removed)));
  } else if (original && !self->subject->lifted && !alternates) {
    report(self, path, "changed", ". Nothing new in it runs a program, so it has been left as it is.");
  }
}

/* As git writes it for a linked worktree. Its repository is checked like any other. */
static bool is_usual_commondir(const struct pass *self, struct spot spot, const struct version *now) {
  struct buffer text = {.arena = self->arena};
  const char *registry = path_parent(self->arena, path_parent(self->arena, self->subject->path));
  return now->form == FORM_FILE && text_equal(path_name(registry), "worktrees") &&
         spot_read(spot, FORM_FILE, sizeof "../..\n", &text) && text_equal(buffer_text(&text), "../..\n");
}

static void check_pointer(struct pass *self, struct spot spot, bool unchanged, const struct original *original) {
  const struct subject *subject = self->subject;
  bool dangling = false, is_guarded = original && has_content(&(struct version){original->form}) && !subject->nested;
  if (is_guarded ? unchanged : pointer_target(self->baseline, self->arena, subject->path, &dangling) != NULL) {
    return;
  }
  if (!unchanged) {
    undo(self, spot, subject->path);
  } else if (!subject->foreign && !dangling) {
    set_aside(self, spot, subject->path, NULL,
              "It now leads to a repository that is not checked, so it has been set aside.");
  }
}

/* A repository that was copied inside has a link for a config, and what that led to. The file takes its place. */
static void restore_copied_config(const struct pass *self, struct spot spot) {
  const char *inner = path_join(self->arena, COPY_CARRIER, spot.name);
  struct buffer target = {.arena = self->arena};
  if (!spot_read(spot, FORM_LINK, 0, &target) || !text_equal(buffer_text(&target), inner) ||
      changed_at(spot) < self->baseline->began ||
      !baseline_root(self->baseline, path_join(self->arena, path_parent(self->arena, self->subject->path), inner))) {
    return;
  }
  cleanup_fd int carrier = spot_open_directory((struct spot){spot.parent, COPY_CARRIER});
  (void)renameat(carrier, spot.name, spot.parent, spot.name); /* a link that stays is set aside */
}

/* Other guarded files do no harm by their absence. This one's would loosen the next launch. */
static bool must_stay(const struct pass *self, const struct original *original) {
  const struct subject *subject = self->subject;
  if (!original || !original->bytes || subject->lifted || !text_equal(path_name(subject->path), PROJECT_FILE)) {
    return false;
  }
  const char *pointer = path_join(self->arena, path_parent(self->arena, subject->path), ".git");
  return !subject->nested || (!self->check->live && spot_look(spot_at(pointer)).form != FORM_ABSENT);
}

static void put_back(struct pass *self, struct spot spot, const struct original *original) {
  self->found = true;
  if (self->acts) {
    const char *outcome = original_create(spot, original) ? "It has been put back" : "It could not be put back";
    alarm_of(self, text_format(self->arena, "%s was removed while the command ran (%s). %s.", original->path,
                               self->subject->rule, outcome));
  }
}

static void check_spot(struct pass *self, struct spot spot) {
  const struct subject *subject = self->subject;
  if (subject->content == CONTENT_GIT_CONFIG) {
    restore_copied_config(self, spot);
  }
  const struct original *original = baseline_original(self->baseline, subject->path);
  struct version now = spot_look(spot);
  if (now.form == FORM_ABSENT && !subject->held && !self->check->until && must_stay(self, original)) {
    put_back(self, spot, original);
  }
  if (now.form == FORM_ABSENT || now.form == FORM_UNKNOWN) {
    return;
  }
  if (subject->content <= CONTENT_HOOKS) {
    check_tree(self, spot, subject->path, 0);
    return;
  }
  bool unchanged = is_unchanged(self, spot, &now, original);
  if (subject->content == CONTENT_REPOSITORY) {
    bool is_marker = now.form == FORM_FILE && now.size == 0 && (!original || subject->nested); /* as uv leaves */
    if (!is_directory(&now) && !is_marker) {
      check_pointer(self, spot, unchanged, original);
    }
  } else if (!unchanged && subject->content != CONTENT_COMMONDIR) {
    check_lines(self, spot, &now, original);
  } else if (!unchanged && !is_usual_commondir(self, spot, &now)) {
    undo(self, spot, subject->path);
  }
}

static void check_subject(struct pass *self) {
  const struct subject *subject = self->subject;
  cleanup_reach struct reach reach = {self->arena};
  struct spot spot = reach_path(&reach, subject->path, false);
  spot.ours = true;
  if (self->acts) {
    reach_allow_changes(&reach);
  }
  const char *root = reach.link ? baseline_root(self->baseline, reach.link) : NULL;
  struct version link = root ? spot_look(spot) : (struct version){0};
  if (!reach.link) {
    check_spot(self, spot);
  } else if (root && !text_equal(root, reach.link) &&
             !is_unchanged(self, spot, &link, baseline_original(self->baseline, reach.link))) {
    set_aside(
        self, spot, reach.link, NULL,
        text_format(self->arena, "It is a link that decides what %s is, so it has been set aside.", subject->path));
  }
}

static void report_removals(const struct pass *self) {
  list_each(original, &self->baseline->originals) {
    if (path_contains(self->subject->path, original->path) && spot_look(spot_at(original->path)).form == FORM_ABSENT) {
      report(self, original->path, "removed", ". It has not been put back.");
      return;
    }
  }
}

/* Nearly always one look is enough. */
static bool may_have_changed(struct pass *self) {
  const struct subject *subject = self->subject;
  const struct original *original = baseline_original(self->baseline, subject->path);
  struct version now = spot_look(spot_at(subject->path));
  if (now.form == FORM_UNKNOWN && errno == EACCES && !subject->unreachable && !subject->nested && !self->check->live &&
      !self->told_unreachable) {
    self->told_unreachable = true;
    report(self, subject->path, "put out of reach",
           ". It has been checked all the same. Restore the modes of the directories above it.");
  }
  if (subject->held || now.form == FORM_ABSENT) {
    return !subject->held && must_stay(self, original);
  }
  if (subject->content == CONTENT_REPOSITORY) {
    return !is_directory(&now);
  }
  return !original || is_directory(&now) || original->form != now.form || original->stamp != now.stamp;
}

static void examine(struct pass *self) {
  struct subject *subject = self->subject;
  bool live = self->check->live;
  /* These may well be the user's work in progress, which is not taken away behind their back. */
  bool waits = subject->content == CONTENT_UNFINISHED || (subject->lifted && subject->content != CONTENT_GIT_CONFIG);
  self->acts = self->found = false;
  if (subject->settled || subject->mended || (live && waits)) {
    return;
  }
  if (may_have_changed(self)) {
    check_subject(self);
  }
  if (self->found && (!live || subject->suspected)) {
    cleanup_fd int lock = store_lock(self->check->host);
    own_changes_apply(self->check->host, self->baseline);
    self->acts = true;
    if (!subject->mended) {
      check_subject(self);
    }
  }
  subject->suspected = self->found && !self->acts;
  if (subject->lifted || (subject->held && subject->gone_since)) {
    report(self, subject->path,
           spot_look(spot_at(subject->path)).form == FORM_ABSENT ? "removed from outside" : "replaced from outside",
           ", which lifted its protection until the command ended. Check that it holds only what you put there.");
  } else if (!live && !subject->held && !subject->nested) {
    report_removals(self);
  }
}

static void check_mount(struct baseline *baseline, struct subject *subject) {
  struct stat info;
  struct spot spot = spot_at(subject->path);
  bool exists = lstat(subject->path, &info) == 0, is_config = subject->content == CONTENT_GIT_CONFIG;
  if (exists && info.st_ino == subject->held) {
    const struct original *original = baseline_original(baseline, subject->path);
    subject->gone_since = 0;
    if (is_config && (!original || original->stamp != spot_look(spot).stamp)) {
      baseline_take(baseline, subject, spot, 0); /* written in place, which only the host can do */
    }
    return;
  }
  if (!exists && errno == EACCES) {
    return;
  }
  subject->gone_since = subject->gone_since ? subject->gone_since : clock_milliseconds();
  bool saving = clock_milliseconds() - subject->gone_since < LONGEST_SAVE_MS;
  bool small_file = exists && S_ISREG(info.st_mode) && info.st_size <= LARGEST_KEPT;
  if (!subject->guard || (exists ? !small_file || (info.st_size == 0 && saving) : saving)) {
    return;
  }
  if (exists && !is_config) {
    baseline_take(baseline, subject, spot, 0);
  }
  subject->held = 0;
  subject->lifted = baseline->unsaved = true;
}

void check_mounts(struct baseline *baseline) {
  list_each(subject, &baseline->subjects) {
    if (subject->held && !subject->mended) {
      check_mount(baseline, subject);
    }
  }
}

static bool is_held(const struct subject *subject) {
  struct stat info;
  return subject->held && !subject->mended && !subject->gone_since && lstat(subject->path, &info) == 0 &&
         info.st_ino == subject->held;
}

void check_note_held(struct baseline *baseline) {
  list_each(subject, &baseline->subjects) {
    if (subject->guard && subject->content == CONTENT_ANY && path_contains(baseline->workspace, subject->path) &&
        is_held(subject)) {
      struct baseline *former = arena_new(baseline->arena, struct baseline);
      *former = (struct baseline){baseline->arena};
      baseline_take(former, subject, spot_at(subject->path), 0);
      subject->former = is_held(subject) ? former : NULL; /* or the command may have had a hand in it */
    }
  }
}

bool check_would_act(const struct check *check) {
  struct pass self = {check, check->baseline, check->host->arena};
  own_changes_apply(check->host, check->baseline);
  list_each(subject, &check->baseline->subjects) {
    self.subject = subject;
    check_subject(&self);
  }
  return self.found;
}

bool check_run(const struct check *check, long budget) {
  struct baseline *baseline = check->baseline;
  struct pass self = {check, baseline, check->host->arena};
  check_mounts(baseline);
  bool complete =
      !baseline->searches || (budget > 0 && repositories_search(baseline, self.arena, SEARCH_AFTER, budget));
  own_changes_apply(check->host, baseline);
  list_each(subject, &baseline->subjects) {
    self.subject = subject;
    examine(&self);
  }
  return complete;
}
