#include "rules/glob.h"

#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

enum { MOST_ENTRIES = 1000000, DEEPEST = 256 };

/* How far one pattern has come. While `position` is -1 the walk is still on its way down to the base. */
struct cursor {
  struct pattern *pattern;
  int position;
  bool miscased; /* it has come this far only by ignoring case */
};

struct cursors {
  struct cursor *items;
  size_t count, capacity;
};

struct search {
  struct host *host;
  size_t seen;
  struct failure *why;
};

bool glob_parse(struct host *host, const char *entry, struct pattern *pattern, struct walk *to_base,
                struct failure *why) {
  const char *rest = strpbrk(entry, "*?[");
  while (rest && rest > entry && rest[-1] != '/') {
    rest--;
  }
  const char *head = !rest ? entry : rest == entry ? "." : text_slice(host->arena, entry, (size_t)(rest - entry));
  const char *base = plan_expand(host, head, why);
  if (!base) {
    return false;
  }
  *to_base = walk_path(host, base);
  *pattern = (struct pattern){.base = to_base->node};
  struct strings names = rest && !to_base->error ? text_split(host->arena, rest, '/') : (struct strings){0};
  list_each(name, &names) {
    if (**name && !text_equal(*name, ".")) {
      list_push(host->arena, &pattern->names, *name);
    }
  }
  while (pattern->names.count > 0 && text_equal(pattern->names.items[pattern->names.count - 1], "**")) {
    pattern->names.items[--pattern->names.count] = NULL; /* a whole tree is its top */
  }
  return true;
}

static const char *name_at(const struct cursor *cursor) {
  return cursor->pattern->names.items[cursor->position];
}

static void add_cursor(struct arena *arena, struct cursors *cursors, struct cursor cursor) {
  list_each(known, cursors) {
    if (known->pattern == cursor.pattern && known->position == cursor.position && known->miscased == cursor.miscased) {
      return;
    }
  }
  list_push(arena, cursors, cursor);
  if (cursor.position >= 0 && text_equal(name_at(&cursor), "**")) { /* which may stand for no directory at all */
    add_cursor(arena, cursors, (struct cursor){cursor.pattern, cursor.position + 1, cursor.miscased});
  }
}

static bool is_directory(const char *directory, const struct directory_entry *entry, bool follow, struct arena *arena) {
  struct stat info;
  if (entry->type != DT_UNKNOWN && (entry->type != DT_LNK || !follow)) {
    return entry->type == DT_DIR;
  }
  return (follow ? stat : lstat)(path_join(arena, directory, entry->name), &info) == 0 && S_ISDIR(info.st_mode);
}

/* Brackets say which case is meant. A word that ends in a wildcard, such as secret*, is too often the start of some
 * class's name for a capital there to mean a typo. */
static bool matches_but_for_case(const struct cursor *cursor, const char *name) {
  const struct pattern *pattern = cursor->pattern;
  const char *wanted = name_at(cursor);
  return pattern->protective && pattern->entry && pattern->matches.count == 0 && !pattern->miscased &&
         fnmatch(wanted, name, FNM_CASEFOLD) == 0 && !strchr(pattern->entry, '[') &&
         (!text_ends_with(wanted, "*") || strpbrk(wanted, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
}

static void step_over_name(struct arena *arena, struct cursor cursor, const char *directory,
                           const struct directory_entry *entry, struct cursors *next) {
  struct pattern *pattern = cursor.pattern;
  bool exact = fnmatch(name_at(&cursor), entry->name, 0) == 0 || text_equal(name_at(&cursor), entry->name);
  if (!exact && !matches_but_for_case(&cursor, entry->name)) {
    return;
  }
  cursor.miscased |= !exact;
  if ((size_t)++cursor.position < pattern->names.count) {
    if (is_directory(directory, entry, true, arena)) {
      add_cursor(arena, next, cursor);
    }
  } else if (cursor.miscased) {
    pattern->miscased = path_join(arena, directory, entry->name);
  } else {
    list_push(arena, &pattern->matches, path_join(arena, directory, entry->name));
  }
}

/* Moves one cursor over one entry. "**" follows no link, so that the walk stays within the tree. */
static void step(struct arena *arena, const struct cursor *cursor, const char *directory,
                 const struct directory_entry *entry, struct cursors *next) {
  struct pattern *pattern = cursor->pattern;
  if (cursor->position < 0) {
    const char *path = entry->type == DT_REG ? NULL : path_join(arena, directory, entry->name);
    if (path && path_contains(path, pattern->base->path)) {
      add_cursor(arena, next, (struct cursor){pattern, text_equal(path, pattern->base->path) ? 0 : -1});
    }
  } else if (text_equal(name_at(cursor), "**")) {
    if (is_directory(directory, entry, false, arena)) {
      add_cursor(arena, next, *cursor);
    }
  } else {
    step_over_name(arena, *cursor, directory, entry, next);
  }
}

/* On the way down to a base no listing is needed, and one may well be forbidden. */
static bool entries_for(struct search *self, const char *directory, const struct cursors *cursors,
                        struct directory *entries) {
  struct arena *arena = self->host->arena;
  struct strings names = {0};
  list_each(cursor, cursors) {
    if (cursor->position >= 0) {
      return self->host->untracked ? directory_list(arena, directory, entries)
                                   : node_list(self->host, walk_path(self->host, directory).node, entries);
    }
    const char *rest = cursor->pattern->base->path + strlen(directory) + (directory[1] != '\0');
    strings_add_once(arena, &names, text_slice(arena, rest, strcspn(rest, "/")));
  }
  list_each(name, &names) {
    list_push(arena, entries, (struct directory_entry){*name, DT_DIR});
  }
  return true;
}

static bool unlistable(struct search *self, const char *directory, const struct cursors *cursors) {
  struct stat info;
  if (errno != EACCES) {
    return errno == ENOENT || errno == ENOTDIR || fail_errno(self->why, "cannot search %s", directory);
  }
  bool within_reach = access(directory, X_OK) == 0 || (stat(directory, &info) == 0 && info.st_uid == geteuid());
  list_each(cursor, cursors) {
    if (within_reach && cursor->pattern->protective && !cursor->miscased) {
      list_push(self->host->arena, &cursor->pattern->matches, directory);
    }
  }
  return true;
}

static bool search(struct search *self, const char *directory, const struct cursors *cursors, int depth) {
  struct arena *arena = self->host->arena;
  struct directory entries = {0};
  struct cursors next = {0};
  if (!entries_for(self, directory, cursors, &entries)) {
    return unlistable(self, directory, cursors);
  }
  if ((self->seen += entries.count) > MOST_ENTRIES || depth > DEEPEST) {
    return fail(self->why,
                "the search for its globs passed the limit of %d files or %d levels, in %s; name the directories that "
                "they apply to",
                MOST_ENTRIES, DEEPEST, directory);
  }
  list_each(entry, &entries) {
    next.count = 0;
    list_each(cursor, cursors) {
      step(arena, cursor, directory, entry, &next);
    }
    if (next.count > 0 && !search(self, path_join(arena, directory, entry->name), &next, depth + 1)) {
      return false;
    }
  }
  return true;
}

static bool check_case(const struct patterns *patterns, const struct pattern *pattern, struct failure *why) {
  if (!pattern->miscased || pattern->matches.count > 0) {
    return true;
  }
  list_each(other, patterns) {
    list_each(match, &other->matches) {
      if (path_contains(*match, pattern->miscased)) {
        return true;
      }
    }
  }
  return fail(why,
              "%s matches nothing, and misses %s only by case; spell it as that file does, or put one letter "
              "in [brackets] if the case is meant",
              pattern->entry, pattern->miscased);
}

bool glob_match(struct host *host, struct patterns *patterns, struct failure *why) {
  struct cursors cursors = {0};
  list_each(pattern, patterns) {
    /* A deeper search sees too much to remember. */
    host->untracked |=
        pattern->names.count > 1 || (pattern->names.count == 1 && text_equal(*pattern->names.items, "**"));
    if (pattern->names.count == 0) {
      list_push(host->arena, &pattern->matches, pattern->base->path);
    } else if (pattern->base->kind == NODE_DIRECTORY) {
      add_cursor(host->arena, &cursors, (struct cursor){pattern, pattern->base->parent ? -1 : 0});
    }
  }
  bool matched = cursors.count == 0 || search(&(struct search){host, 0, why}, "/", &cursors, 0);
  list_each(pattern, patterns) {
    matched = matched && check_case(patterns, pattern, why);
  }
  return matched;
}

/* Whether the path is a match, or lies beneath one. Both lists end with NULL. */
static bool names_match(const char *const *wanted, const char *const *names) {
  if (!wanted || !*wanted || !*names) {
    return !wanted || !*wanted;
  }
  if (text_equal(*wanted, "**")) {
    return names_match(wanted + 1, names) || names_match(wanted, names + 1);
  }
  return (fnmatch(*wanted, *names, 0) == 0 || text_equal(*wanted, *names)) && names_match(wanted + 1, names + 1);
}

const struct rule *glob_hiding(struct arena *arena, const struct plan *plan, const char *path) {
  const struct rule *hiding[2] = {0}; /* the user's and the admin's */
  bool excepted[2] = {false, false};
  list_each(glob, &plan->globs) {
    const char *rest = path_contains(glob->base->path, path) ? path + glob->base->length : NULL;
    if (rest && names_match(glob->names.items, *rest ? text_split(arena, rest + 1, '/').items : WORDS(NULL))) {
      excepted[glob->rule->floor] |= glob->rule->kind == RULE_UNHIDE;
      hiding[glob->rule->floor] = glob->rule->kind == RULE_HIDE ? glob->rule : hiding[glob->rule->floor];
    }
  }
  return hiding[1] && !excepted[1] ? hiding[1] : excepted[0] ? NULL : hiding[0];
}
