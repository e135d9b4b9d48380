#include "feature/aside/checkout.h"

#include "base/path.h"
#include "host/git_index.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "plan/programs.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LOG_TAIL = 64 << 10, MOST_RUNS = 4, MOST_NAMED = 12, GIT_MS = 5000 };

/* A line of HEAD's reflog. */
struct move {
  const char *from, *to, *message;
  bool recent; /* made during the call */
};

struct inquiry {
  struct arena *arena;
  const struct baseline *baseline;
  const struct plan *plan;
  struct strings guarded; /* relative to the worktree, as are all names here */
  bool everything;        /* the worktree is read-only around the workspace, so any file can be left behind */
  LIST(struct move) moves;
  struct strings *alarms;
};

static const char *log_path(const struct baseline *baseline) {
  return path_join(baseline->arena, path_parent(baseline->arena, baseline->index), "logs/HEAD");
}

struct checkouts checkouts_begin(const struct baseline *baseline) {
  struct stat info;
  int index = baseline->common ? file_open_regular(baseline->index, O_RDONLY) : -1;
  return (struct checkouts){index, index >= 0 && stat(log_path(baseline), &info) == 0 ? info.st_size : 0};
}

static void read_log(struct inquiry *self, off_t start) {
  cleanup_fd int fd = file_open_regular(log_path(self->baseline), O_RDONLY);
  off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END), at = size > LOG_TAIL ? size - LOG_TAIL : 0;
  struct buffer text = {.arena = self->arena};
  if (size <= start || lseek(fd, at, SEEK_SET) != at || !file_read_from(fd, 2UL * LOG_TAIL, &text)) {
    return;
  }
  struct strings lines = text_split(self->arena, buffer_text(&text), '\n');
  list_each(line, &lines) {
    static const char digits[] = "0123456789abcdef";
    size_t length = strspn(*line, digits);
    const char *message = strchr(*line, '\t');
    if (message && length >= 40 && (*line)[length] == ' ' && strspn(*line + length + 1, digits) == length) {
      list_push(self->arena, &self->moves,
                (struct move){text_slice(self->arena, *line, length),
                              text_slice(self->arena, *line + length + 1, length), message + 1, at >= start});
    }
    at += (off_t)strlen(*line) + 1;
  }
}

static bool is_commit(const struct move *move) {
  return text_after(move->message, "commit");
}

/* The branch that a checkout left, or else the commit. */
static const char *origin_of(struct arena *arena, const struct move *move) {
  const char *branch = text_after(move->message, "checkout: moving from ");
  return branch ? text_format(arena, "%.*s", (int)strcspn(branch, " "), branch)
                : text_format(arena, "%.12s", move->from);
}

static const char *words(struct arena *arena, const struct strings *names, const char *prefix) {
  struct strings quoted = {0};
  for (size_t i = 0; i < names->count && i < MOST_NAMED; i++) {
    list_push(arena, &quoted, text_quoted(arena, text_format(arena, "%s%s", prefix, names->items[i])));
  }
  return strings_join(arena, &quoted, " ");
}

static const char *git_command(const struct inquiry *self, const char *rest, const struct strings *names) {
  const char *operands = words(self->arena, names, "");
  return text_format(self->arena, "git -C %s %s%s -- %s", text_quoted(self->arena, self->baseline->worktree),
                     strpbrk(operands, "*?[") ? "--literal-pathspecs " : "", rest, operands);
}

static bool exists(const struct inquiry *self, const char *name) {
  struct stat info;
  return lstat(path_join(self->arena, self->baseline->worktree, name), &info) == 0;
}

static bool is_writable(const struct inquiry *self, const char *name) {
  return plan_judge(self->plan, path_join(self->arena, self->baseline->worktree, name)).access == ACCESS_WRITE;
}

struct remains {
  struct strings all;
  struct strings outdated, missing, extra;
};

/* For an entry that has been changed, added or `dropped`. */
static void add_if_left(const struct inquiry *self, const struct index_entry *entry, bool dropped,
                        struct remains *remains) {
  bool there = exists(self, entry->name);
  if (!entry->extended && (dropped ? there : entry->modified == 0) &&
      !(self->everything && is_writable(self, entry->name))) {
    list_push(self->arena, dropped ? &remains->extra : there ? &remains->outdated : &remains->missing, entry->name);
    list_push(self->arena, &remains->all, entry->name);
  }
}

static struct remains find_remains(const struct inquiry *self, int old_index, int new_index) {
  struct index_entries old = git_index_entries(self->arena, old_index, &self->guarded),
                       new = git_index_entries(self->arena, new_index, &self->guarded);
  struct remains remains = {0};
  for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
    int order = i == old.count ? 1 : j == new.count ? -1 : strcmp(old.items[i].name, new.items[j].name);
    const struct index_entry *entry = order < 0 ? &old.items[i] : &new.items[j];
    if (order != 0 || memcmp(old.items[i].object, entry->object, sizeof entry->object) != 0) {
      add_if_left(self, entry, order < 0, &remains);
    }
    i += order <= 0;
    j += order >= 0;
  }
  return remains;
}

static void add_clause(struct arena *arena, struct strings *clauses, const char *state, const struct strings *names) {
  if (names->count > 0) {
    list_push(
        arena, clauses,
        text_format(arena, "%s: %s%s.", state, words(arena, names, ""), names->count > MOST_NAMED ? " and more" : ""));
  }
}

static void tell_of_remains(const struct inquiry *self, const struct remains *remains) {
  struct arena *arena = self->arena;
  const char *origin = "before this command";
  for (size_t i = self->moves.count; i-- > 0 && self->moves.items[i].recent;) {
    const struct move *move = &self->moves.items[i];
    origin = is_commit(move) || text_equal(move->from, move->to) ? origin : origin_of(arena, move);
  }
  struct strings clauses = {0}, commands = {0}, restored = {0};
  add_clause(arena, &clauses, text_format(arena, "Still the version from %s", origin), &remains->outdated);
  add_clause(arena, &clauses, text_format(arena, "Still there from %s, and now untracked", origin), &remains->extra);
  add_clause(arena, &clauses, "Not created", &remains->missing);
  strings_extend(arena, &restored, remains->outdated.items);
  strings_extend(arena, &restored, remains->missing.items);
  strings_add(arena, &commands, restored.count > 0 ? git_command(self, "restore", &restored) : NULL);
  strings_add(arena, &commands, remains->extra.count > 0 ? git_command(self, "clean -fx", &remains->extra) : NULL);
  list_push(arena, self->alarms,
            text_format(arena,
                        "git has changed its index for files that are protected, and could not change the files. %s "
                        "git commit -a or git add -A would commit that as a change, so stage with: git add -A -- %s . "
                        "To finish what git began, the user can run outside the sandbox: %s",
                        strings_join(arena, &clauses, " "), words(arena, &remains->all, ":/!"),
                        strings_join(arena, &commands, " && ")));
}

/* Plumbing, with no index and no transport, runs none of the programs that a config can name. */
static struct strings changed_between(const struct inquiry *self, const char *from, const char *to,
                                      const struct strings *names) {
  struct arena *arena = self->arena;
  const char *git = program_on_path(self->plan, "git"), *directory = path_parent(arena, self->baseline->index);
  struct strings argv = {0}, changed = {0};
  struct buffer output = {.arena = arena};
  if (!git || names->count == 0) {
    return changed;
  }
  strings_add(arena, &argv, git, "-c", "core.fsmonitor=", "diff-tree", "-r", "-z", "--name-only", "--ignore-submodules",
              from, to, "--");
  strings_extend(arena, &argv, names->items);
  struct child child = {argv.items,
                        WORDS(text_format(arena, "GIT_DIR=%s", directory), "GIT_INDEX_FILE=/nonexistent/index",
                              "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1", "GIT_CONFIG_NOSYSTEM=1"),
                        .directory = "/"};
  bool ran = process_run(child, GIT_MS, &output, &(struct buffer){.arena = arena}, &(struct failure){0}) == 0;
  for (size_t at = 0; ran && at < output.length; at += strlen(output.bytes + at) + 1) {
    list_push(arena, &changed, output.bytes + at);
  }
  return changed;
}

/* Commits that change a guarded file to what it was before the checkout have recorded what git left behind. */
static void check_commits(const struct inquiry *self, const struct move *checkout, const struct move *first,
                          const struct move *last, const struct strings *names) {
  struct arena *arena = self->arena;
  struct strings committed = changed_between(self, first->from, last->to, names), mistaken = {0};
  struct strings new = changed_between(self, checkout->from, last->to, &committed);
  list_each(name, &committed) {
    strings_add(arena, &mistaken, strings_contain(&new, *name) ? NULL : *name);
  }
  if (mistaken.count > 0) {
    const char *restore = text_format(arena, "restore --source=%.12s --staged", first->from);
    list_push(arena, self->alarms,
              text_format(arena,
                          "Commit %.12s has %s as in %s, which undoes this branch's own version. The sandbox had kept "
                          "git from updating what is protected, so that is probably a mistake. To take it back, run "
                          "this and commit without -a: %s",
                          last->to, words(arena, &mistaken, ""), origin_of(arena, checkout),
                          git_command(self, restore, &mistaken)));
  }
}

static void check_recent_commits(const struct inquiry *self, const struct strings *names) {
  const struct move *checkout = NULL, *first = NULL;
  int runs = 0;
  list_each(move, &self->moves) {
    if (!is_commit(move)) {
      checkout = text_equal(move->from, move->to) ? checkout : move;
      continue;
    }
    first = first || !move->recent ? first : move;
    if (first && (move + 1 == move_end || !is_commit(move + 1))) {
      if (checkout && runs++ < MOST_RUNS) {
        check_commits(self, checkout, first, move, names);
      }
      first = NULL;
    }
  }
}

void checkouts_end(struct checkouts *self, const struct baseline *baseline, const struct plan *plan,
                   struct strings *alarms) {
  cleanup_fd int old = self->index;
  cleanup_fd int new = old < 0 ? -1 : file_open_regular(baseline->index, O_RDONLY);
  self->index = -1;
  if (new < 0 || descriptors_same_file(old, new)) {
    return;
  }
  struct inquiry inquiry = {baseline->arena, baseline, plan, .alarms = alarms};
  struct strings watched = {0}; /* what is set aside can be committed as deleted */
  list_each(subject, &baseline->subjects) {
    const char *rest = text_after(subject->path, baseline->worktree);
    if (rest && *rest == '/' && !path_contains(baseline->common, subject->path) && !subject->nested) {
      strings_add(inquiry.arena, &inquiry.guarded, subject->held ? rest + 1 : NULL);
      list_push(inquiry.arena, &watched, rest + 1);
    }
  }
  read_log(&inquiry, self->log_start);
  list_each(move, &inquiry.moves) { /* a reset that cannot write a file leaves the index alone */
    inquiry.everything |=
        plan->shims.git.closed && move->recent && !is_commit(move) && !text_after(move->message, "reset");
  }
  strings_add(inquiry.arena, &inquiry.guarded, inquiry.everything ? "" : NULL);
  struct remains remains = inquiry.guarded.count > 0 ? find_remains(&inquiry, old, new) : (struct remains){0};
  if (remains.all.count > 0) {
    tell_of_remains(&inquiry, &remains);
  }
  check_recent_commits(&inquiry, &watched);
}
