/* A git directory's files make sense only together. Its objects may be needed by whatever has come since. */
#include "feature/history/reversal.h"

#include "base/path.h"
#include "feature/history/coverage.h"

/* git's notes of its last steps, on which nothing depends. */
static bool is_memo(const char *path) {
  return text_index(WORDS("FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"), path_name(path)) >= 0;
}

static bool is_object(const char *path) {
  const char *rest = path + git_directory_length(path), *objects = strstr(rest, "/objects/");
  const char *refs = strstr(rest, "/refs/");
  return objects && !(refs && refs < objects);
}

struct seen {
  const char *path;
};

/* Whether the undo leaves all but the objects as they were before the first change that it takes back. */
static bool returns_whole(struct undo *self, const char *directory) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  LIST(struct seen) seen = {0};
  struct lookup lookup = {0};
  bool begun = false;
  list_each(record, &self->history->records) {
    struct cursor body = record->body;
    begun |= undo_selects(self, record->number);
    for (struct delta delta; begun && delta_read(&body, &delta);) {
      if (!path_contains(directory, delta.path) || is_object(delta.path) || is_memo(delta.path) ||
          lookup_find(&scratch, &lookup, &seen, delta.path)) {
        continue;
      }
      list_push(&scratch, &seen, (struct seen){delta.path});
      const struct reversal *item = undo_find(self, delta.path);
      const struct catalog_node *node = catalog_find(&self->history->store.catalog, delta.path);
      struct side result = item ? item->want : (struct side){node ? node->kept : KEPT_ABSENT};
      if ((kept_is_file(&delta.old) || kept_is_file(&result.kept)) &&
          !side_matches(self, delta.path, &result, &delta.old)) {
        return false;
      }
    }
  }
  return true;
}

static void mind_repository(struct undo *self, struct reversal *first, struct reversal *end, const char *directory) {
  const char *conflict = NULL;
  bool removes_objects = false, removes_head = false;
  for (struct reversal *item = first; item < end; item++) {
    if ((item->held && is_memo(item->path)) ||
        (item->want.kept.form == FORM_FILE && text_ends_with(item->path, ".lock"))) {
      reversal_drop(item); /* a lock that came back would stop git */
    }
    bool removed = kept_is_file(&item->now) && item->want.kept.form == FORM_ABSENT;
    conflict = item->conflict && !conflict ? item->path : conflict;
    removes_objects |= removed && is_object(item->path);
    removes_head |= removed && text_equal(item->path + strlen(directory), "/HEAD");
  }
  bool whole = !conflict && (!(removes_objects || removes_head) || returns_whole(self, directory));
  bool held = conflict || (removes_head && !whole && !self->request->force);
  const char *reason = text_format(self->arena,
                                   "git has been used since%s, and its files go back together or not at all; "
                                   "forcing the undo overrides that",
                                   conflict ? text_format(self->arena, " (%s)", conflict) : "");
  for (struct reversal *item = first; item < end; item++) {
    if (held) {
      reversal_hold(item, reason);
      item->held_by_another = item > first;
    } else if (!whole && is_object(item->path) && item->want.kept.form == FORM_ABSENT) {
      reversal_drop(item);
    }
  }
  if (held) {
    first->shown_as = directory;
  }
}

void undo_mind_repositories(struct undo *self) {
  for (size_t first = 0, end; first < self->count; first = end) {
    size_t length = git_directory_length(self->items[first].path);
    const char *directory = text_slice(self->arena, self->items[first].path, length);
    for (end = first + 1; length > 0 && end < self->count && path_contains(directory, self->items[end].path); end++) {
    }
    if (length > 0) {
      mind_repository(self, self->items + first, self->items + end, directory);
    }
  }
}
