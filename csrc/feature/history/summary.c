#include "feature/history/summary.h"

#include "feature/history/coverage.h"
#include "shell/git_call.h"

#include <fnmatch.h>

enum { MANY_FILES = 20, SEVERAL_FILES = 3, LONGEST_SHOWN = 100 };

void names_add(struct arena *arena, struct names *names, const char *path, const char *suffix) {
  size_t length = strlen(path), skipped = length > LONGEST_SHOWN ? length - LONGEST_SHOWN : 0;
  while ((path[skipped] & 0xc0) == 0x80) {
    skipped++;
  }
  if (names->count < MOST_NAMED) {
    names->first[names->count] =
        text_format(arena, "%s%s%s", skipped ? "..." : "", text_inert(arena, path + skipped, length - skipped), suffix);
  }
  names->count++;
}

void summary_add(struct arena *arena, struct summary *self, const struct delta *delta) {
  const struct kept *old = &delta->old, *new = &delta->new;
  size_t git = git_directory_length(delta->path);
  bool excluded = old->gap == GAP_EXCLUDED || new->gap == GAP_EXCLUDED;
  if (old->gap && !excluded && old->gap != GAP_UNREADABLE && (kept_is_file(old) || !kept_is_directory(new))) {
    names_add(arena, &self->lost, delta->path, kept_is_directory(old) ? "/" : "");
  }
  bool is_file = kept_is_file(old) || kept_is_file(new);
  bool was = is_file ? kept_is_file(old) : old->form != FORM_ABSENT,
       is = is_file ? kept_is_file(new) : new->form != FORM_ABSENT;
  if (git > 0) {
    self->in_git++;
    self->repositories += text_equal(delta->path + git, "/HEAD") ? is - was : 0;
    self->worktree_removed |= was && !is && fnmatch("/worktrees/*/HEAD", delta->path + git, FNM_PATHNAME) == 0;
  } else {
    bool in_worktree = text_after(delta->path, WORKTREES_FOLDER "/") || text_after(delta->path, ".claude/worktrees/");
    struct names *kinds = !is_file && !excluded ? self->directories : in_worktree ? self->in_worktrees : self->files;
    names_add(arena,
              &kinds[was && is ? KIND_CHANGED
                     : was     ? KIND_DELETED
                               : KIND_ADDED],
              delta->path, is_file ? "" : "/");
  }
}

const char *names_text(struct arena *arena, const struct names *names, const char *noun) {
  char *const *first = names->first;
  switch (names->count) {
  case 1:
    return first[0];
  case 2:
    return text_format(arena, "%s and %s", first[0], first[1]);
  case MOST_NAMED:
    return text_format(arena, "%s, %s and %s", first[0], first[1], first[2]);
  default:
    return text_format(arena, "%zu %s (%s, %s, %s, ...)", names->count, noun, first[0], first[1], first[2]);
  }
}

static void add_kinds(struct arena *arena, struct strings *parts, const char *const *verbs, const struct names *kinds,
                      const char *noun) {
  for (size_t kind = 0; kind < KIND_COUNT; kind++) {
    if (kinds[kind].count > 0) {
      list_push(arena, parts, text_format(arena, "%s %s", verbs[kind], names_text(arena, &kinds[kind], noun)));
    }
  }
}

const char *summary_text(struct arena *arena, const struct summary *self, bool is_undo) {
  static const char *const both[][KIND_COUNT] = {{"deleted", "changed", "added"},
                                                 {"removed", "restored", "brought back"}};
  const char *const *verbs = both[is_undo];
  struct strings parts = {0};
  add_kinds(arena, &parts, verbs, self->files, "files");
  if (parts.count == 0 || !self->worktree_removed) {
    add_kinds(arena, &parts, verbs, self->in_worktrees, "files in worktrees");
  } else {
    list_push(arena, &parts, text_format(arena, "%s a worktree", verbs[KIND_DELETED]));
  }
  if (parts.count == 0) {
    add_kinds(arena, &parts, verbs, self->directories, "directories");
  }
  if (self->in_git > 0) {
    list_push(arena, &parts,
              self->repositories == 0 ? text_format(arena, "%s git's own files", verbs[KIND_CHANGED])
                                      : text_format(arena, "%s a git repository",
                                                    verbs[self->repositories < 0 ? KIND_DELETED : KIND_ADDED]));
  }
  return parts.count > 0 ? strings_join(arena, &parts, "; ") : NULL;
}

bool summary_deleted_much(const struct summary *self, size_t remaining) {
  size_t deleted = self->files[KIND_DELETED].count, added = self->files[KIND_ADDED].count;
  if (!self->worktree_removed) {
    deleted += self->in_worktrees[KIND_DELETED].count;
    added += self->in_worktrees[KIND_ADDED].count;
  }
  size_t lost = deleted > added ? deleted - added : 0; /* and not just moved */
  return self->repositories < 0 || lost >= MANY_FILES || (lost >= SEVERAL_FILES && lost >= remaining);
}
