#include "feature/history/summary.h"

#include "feature/history/coverage.h"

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
  if (git > 0) {
    self->in_git++;
    self->repository_deleted |= new->form == FORM_ABSENT &&text_equal(delta->path + git, "/HEAD");
  } else if (!kept_is_file(old) && !kept_is_file(new) && !excluded) {
    names_add(arena, &self->directories, delta->path, "/");
  } else {
    bool was = kept_is_file(old) || old->gap, is = kept_is_file(new) || new->gap;
    names_add(arena,
              was && is ? &self->changed
              : was     ? &self->deleted
                        : &self->added,
              delta->path, kept_is_file(old) || kept_is_file(new) ? "" : "/");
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

const char *summary_text(struct arena *arena, const struct summary *self, bool is_undo) {
  const char *changed = is_undo ? "restored" : "changed";
  const struct {
    const char *verb;
    const struct names *names;
  } kinds[] = {{is_undo ? "removed" : "deleted", &self->deleted},
               {changed, &self->changed},
               {is_undo ? "brought back" : "added", &self->added}};
  struct strings parts = {0};
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    if (kinds[i].names->count > 0) {
      list_push(arena, &parts, text_format(arena, "%s %s", kinds[i].verb, names_text(arena, kinds[i].names, "files")));
    }
  }
  if (parts.count == 0 && self->directories.count > 0) {
    list_push(arena, &parts,
              text_format(arena, "%s %s", changed, names_text(arena, &self->directories, "directories")));
  }
  if (self->in_git > 0) {
    list_push(arena, &parts,
              self->repository_deleted ? text_format(arena, "%s a git repository", kinds[0].verb)
                                       : text_format(arena, "%s git's own files", changed));
  }
  return parts.count > 0 ? strings_join(arena, &parts, "; ") : NULL;
}

bool summary_deleted_much(const struct summary *self, size_t remaining) {
  size_t lost = self->deleted.count > self->added.count ? self->deleted.count - self->added.count : 0; /* not moved */
  return self->repository_deleted || lost >= MANY_FILES || (lost >= SEVERAL_FILES && lost >= remaining);
}
