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

/* Not an index, a lock or a list, which git can do without. */
static bool holds_objects(const char *path) {
  const char *name = path_name(path);
  return is_object(path) && (text_ends_with(name, ".pack") || !name[strspn(name, "0123456789abcdef")]);
}

/* What the undo leaves, beside what there was before the first change that it takes back. */
struct outlook {
  bool differs; /* in more than its objects */
  bool lacks;   /* objects, which a branch or the index that comes back may name */
};

static struct outlook outlook_of(struct undo *self, const char *directory) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  LIST(struct seen) seen = {0};
  struct lookup lookup = {0};
  struct outlook outlook = {0};
  bool begun = false;
  list_each(record, &self->history->records) {
    struct cursor body = record->body;
    begun |= undo_selects(self, record->number);
    for (struct delta delta; begun && delta_read(&body, &delta);) {
      if (!path_contains(directory, delta.path) || is_memo(delta.path) ||
          lookup_find(&scratch, &lookup, &seen, delta.path)) {
        continue;
      }
      list_push(&scratch, &seen, (struct seen){delta.path});
      const struct reversal *item = undo_find(self, delta.path);
      const struct catalog_node *node = catalog_find(&self->history->store.catalog, delta.path);
      struct side result = item ? item->want : (struct side){node ? node->kept : KEPT_ABSENT};
      outlook.lacks |= kept_is_file(&delta.old) && !kept_is_file(&result.kept) && holds_objects(delta.path);
      outlook.differs =
          outlook.differs || (!is_object(delta.path) && (kept_is_file(&delta.old) || kept_is_file(&result.kept)) &&
                              !side_matches(self, delta.path, &result, &delta.old));
    }
  }
  return outlook;
}

static void mind_repository(struct undo *self, struct reversal *first, struct reversal *end, const char *directory) {
  const char *conflict = NULL;
  bool acts = false, removes_head = false;
  for (struct reversal *item = first; item < end; item++) {
    if ((item->held && is_memo(item->path)) ||
        (item->want.kept.form == FORM_FILE && text_ends_with(item->path, ".lock"))) {
      reversal_drop(item); /* a lock that came back would stop git */
    }
    bool removed = kept_is_file(&item->now) && item->want.kept.form == FORM_ABSENT;
    conflict = item->conflict && !conflict ? item->path : conflict;
    acts |= reversal_acts(self, item);
    removes_head |= removed && text_equal(item->path + strlen(directory), "/HEAD");
  }
  struct outlook outlook = acts && !conflict ? outlook_of(self, directory) : (struct outlook){0};
  bool whole = !outlook.differs && !outlook.lacks;
  /* One that has lost all its objects can only gain. */
  bool breaks =
      outlook.lacks && catalog_find(&self->history->store.catalog, path_join(self->arena, directory, "objects"));
  bool held = conflict || (!self->request->force && (breaks || (removes_head && outlook.differs)));
  const char *reason = breaks ? "objects that it had then have been repacked or pruned, and cannot come back; "
                                "forcing the undo overrides that, and `git fsck` then tells whether any is missed"
                              : text_format(self->arena,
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
