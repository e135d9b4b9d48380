#include "rules/typos.h"

#include "base/lookup.h"
#include "base/path.h"
#include "os/environ.h"
#include "plan/environment.h"
#include "policy/entry.h"
#include "rules/glob.h"

#include <fnmatch.h>
#include <strings.h>

static const char *const blanks[] = {" ", "\t", "\r", "\n", "\u00a0", "\u200b", "\ufeff", NULL};

static size_t blank_at(const char *text) {
  for (const char *const *blank = blanks; *blank; blank++) {
    if (text_after(text, *blank)) {
      return strlen(*blank);
    }
  }
  return 0;
}

/* Without the blanks at either end of each name. */
static const char *without_blanks(struct arena *arena, const char *text) {
  struct buffer out = {.arena = arena};
  for (const char *at = text; *at;) {
    const char *end = at;
    while (blank_at(end)) {
      end += blank_at(end);
    }
    if (end == at || (at > text && at[-1] != '/' && *end && *end != '/')) {
      end += end == at;
      buffer_append(&out, at, (size_t)(end - at));
    }
    at = end;
  }
  return buffer_text(&out);
}

static const char *without(struct arena *arena, const char *text, const char *unwanted) {
  struct buffer out = {.arena = arena};
  for (; *text; text++) {
    buffer_append(&out, text, !strchr(unwanted, *text));
  }
  return buffer_text(&out);
}

/* The entries that a shell would make of the first {a,b}; none if there is no such thing. */
static struct strings alternatives(struct arena *arena, const char *text) {
  struct strings entries = {0};
  for (const char *open = strchr(text, '{'); open && entries.count == 0; open = strchr(open + 1, '{')) {
    const char *inner = text_slice(arena, open + 1, strcspn(open + 1, "{}")), *close = open + 1 + strlen(inner);
    bool lists = *close == '}' && strchr(inner, ',') && (open == text || !strchr("$\\", open[-1]));
    struct strings choices = lists ? text_split(arena, inner, ',') : (struct strings){0};
    list_each(choice, &choices) {
      list_push(arena, &entries,
                text_format(arena, "%.*s%s%s", (int)(open - text), text, text_trimmed(arena, *choice), close + 1));
    }
  }
  return entries;
}

/* Read once, however many entries are missing from it. */
struct listing {
  const char *path;
  struct directory entries;
};

struct listings {
  struct listing *items;
  size_t count, capacity;
  struct lookup lookup;
};

struct check {
  struct plan *plan;
  enum key_id key;
  struct listings *listings;
};

static bool is_exposed(const struct check *self, const char *path) {
  struct walk walk = walk_path(self->plan->host, path);
  const struct region *region = plan_region(self->plan, walk.node);
  /* The guard is no substitute for the entry: a grant lifts it, and a backend may lack it. */
  enum access access = rule_has(region->rule, TRAIT_ENV_FILE) && region->outer ? region->outer->access : region->access;
  bool hides = self->key == KEY_HIDDEN_PATHS || self->key == KEY_DEVICES_DENY;
  return !walk.error && walk.node->kind != NODE_MISSING &&
         (hides ? access_reaches_host(access) : access == ACCESS_WRITE);
}

/* The paths that an entry names, up to and including its first wildcard. */
static struct strings first_matches(struct plan *plan, const char *entry) {
  struct strings paths = {0};
  struct directory entries = {0};
  struct pattern pattern;
  struct walk walk;
  if (!*entry || !glob_parse(plan->host, entry, &pattern, &walk, &(struct failure){0}) ||
      walk.node->kind == NODE_MISSING) {
    return paths;
  }
  if (pattern.names.count == 0 || text_equal(pattern.names.items[0], "**") ||
      !node_list(plan->host, walk.node, &entries)) {
    list_push(plan->arena, &paths, walk.node->path);
  }
  list_each(found, &entries) {
    if (fnmatch(pattern.names.items[0], found->name, 0) == 0 || text_equal(pattern.names.items[0], found->name)) {
      list_push(plan->arena, &paths, path_join(plan->arena, walk.node->path, found->name));
    }
  }
  return paths;
}

static bool would_protect_more(const struct check *self, const char *entry) {
  struct strings paths = first_matches(self->plan, entry);
  list_each(path, &paths) {
    if (is_exposed(self, *path)) {
      return true;
    }
  }
  return false;
}

static const struct directory *entries_of(const struct check *self, const struct node *directory) {
  struct listings *all = self->listings;
  if (!lookup_find(self->plan->arena, &all->lookup, all, directory->path)) {
    struct listing listing = {directory->path};
    (void)node_list(self->plan->host, directory, &listing.entries); /* or there is nothing to suggest */
    list_push(self->plan->arena, all, listing);
  }
  return &lookup_find(self->plan->arena, &all->lookup, all, directory->path)->entries;
}

static const struct node *child_in_any_case(const struct check *self, const struct node *directory, const char *name) {
  struct host *host = self->plan->host;
  const struct node *child = walk_from(host, directory, name).node;
  if (child->kind == NODE_MISSING && directory->kind == NODE_DIRECTORY) {
    const struct directory *entries = entries_of(self, directory);
    list_each(entry, entries) {
      child = strcasecmp(entry->name, name) == 0 ? walk_from(host, directory, entry->name).node : child;
    }
  }
  return child;
}

/* The entry with the names before its first wildcard spelled as they are on disk. */
static const char *in_real_case(const struct check *self, const char *entry) {
  struct plan *plan = self->plan;
  struct pattern pattern;
  struct walk walk;
  if (!glob_parse(plan->host, entry, &pattern, &walk, &(struct failure){0})) {
    return entry;
  }
  const struct node *node = walk_path(plan->host, "/").node;
  struct strings names = text_split(plan->arena, walk.node->path + 1, '/');
  list_each(name, &names) {
    node = child_in_any_case(self, node, *name);
  }
  const char *path = entry_literal(plan->arena, node->path);
  if (node != plan->workspace && node_contains(plan->workspace, node) && !strchr("/~$", *entry)) {
    path = entry_literal(plan->arena, node->path + plan->workspace->length + 1);
  } else if (*entry == '~' && node_contains(plan->home, node)) {
    path = text_format(plan->arena, "~%s", entry_literal(plan->arena, node->path + plan->home->length));
  }
  return pattern.names.count == 0 ? path : path_join(plan->arena, path, strings_join(plan->arena, &pattern.names, "/"));
}

static const char *write_each(struct arena *arena, const char *cause, const struct strings *entries) {
  return text_format(arena, "%s; write \"%s\"", cause, strings_join(arena, entries, "\", \""));
}

/* Several paths in one string, as in ".env, secrets". */
static const char *joined_entries(const struct check *self, const char *entry, char separator) {
  struct strings pieces = text_split(self->plan->arena, entry, separator), kept = {0};
  bool any = false, all = true;
  list_each(piece, &pieces) {
    const char *trimmed = text_trimmed(self->plan->arena, *piece);
    if (*trimmed && pieces.count > 1) {
      list_push(self->plan->arena, &kept, trimmed);
      any |= would_protect_more(self, trimmed);
      all &= first_matches(self->plan, trimmed).count > 0;
    }
  }
  return any && (all || separator != ' ') ? write_each(self->plan->arena, "it is one path, not a list", &kept) : NULL;
}

/* The part of an entry that has not been found on disk, where odd characters would be a name's own. */
static const char *unproven_part(struct plan *plan, const char *entry) {
  const char *wildcard = strpbrk(entry, "*?[");
  if (first_matches(plan, entry).count == 0) {
    return entry;
  }
  while (wildcard && wildcard > entry && wildcard[-1] != '/') {
    wildcard--;
  }
  return wildcard ? wildcard : "";
}

/* The cause and the cure, or NULL. */
static const char *slip_in_path(const struct check *self, const char *entry) {
  struct arena *arena = self->plan->arena;
  const char *unproven = unproven_part(self->plan, entry);
  if (!text_equal(without_blanks(arena, unproven), unproven)) {
    return text_format(arena, "it has a stray space; write \"%s\"", without_blanks(arena, entry));
  }
  if (!text_is_utf8(unproven)) {
    return "it is in another encoding; save the file as UTF-8";
  }
  if (alternatives(arena, unproven).count > 0) {
    struct strings entries = alternatives(arena, entry);
    return write_each(arena, "braces are not expanded", &entries);
  }
  if (unproven != entry || first_matches(self->plan, entry).count > 0) {
    return NULL;
  }
  struct strings windows_names = text_split(arena, entry, '\\');
  const char *repairs[][2] = {
      {"names are case-sensitive", in_real_case(self, entry)},
      {"a leading / means the root of the file system, not of the workspace", entry + strspn(entry, "/")},
      {"quotes, braces and backslashes are part of the name", without(arena, entry, "\"'`{}\\")},
      {"directories are separated by /", strings_join(arena, &windows_names, "/")},
  };
  for (size_t i = 0; i < COUNT_OF(repairs); i++) {
    if (would_protect_more(self, repairs[i][1])) {
      return text_format(arena, "%s; write \"%s\"", repairs[i][0], repairs[i][1]);
    }
  }
  const char *typo = joined_entries(self, entry, ',');
  typo = typo ? typo : joined_entries(self, entry, ';');
  return typo ? typo : joined_entries(self, entry, ' ');
}

static const char *slip_in_variable(struct plan *plan, const char *entry) {
  struct strings entries = alternatives(plan->arena, entry);
  const char *missed = NULL;
  if (entries.count > 0) {
    return write_each(plan->arena, "braces are not expanded", &entries);
  }
  if (strpbrk(entry, ",${}") || !text_equal(without_blanks(plan->arena, entry), entry)) {
    return "write each variable's bare name, or a glob, as an entry of its own";
  }
  for (char **variable = environ; *variable && strpbrk(entry, "abcdefghijklmnopqrstuvwxyz"); variable++) {
    const char *name = text_slice(plan->arena, *variable, strcspn(*variable, "="));
    if (fnmatch(entry, name, 0) == 0) {
      return NULL;
    }
    missed = fnmatch(entry, name, FNM_CASEFOLD) == 0 && !environment_blocks(plan->policy, name) ? name : missed;
  }
  return missed ? text_format(plan->arena, "names are case-sensitive; write \"%s\", or \"%s/i\" for any case", missed,
                              entry)
                : NULL;
}

bool check_for_typos(struct plan *plan, struct failure *why) {
  static const enum key_id keys[] = {KEY_HIDDEN_PATHS, KEY_RO_PATHS, KEY_DENIED_RW_PATHS, KEY_DEVICES_DENY,
                                     KEY_ENV_BLOCK};
  struct listings listings = {0};
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    list_each(item, policy_value(plan->policy, keys[i])) {
      const char *entry = item->value->string;
      bool passed_over = item_is_builtin(item->value) || (keys[i] == KEY_HIDDEN_PATHS && *entry == '!');
      const char *typo = passed_over                ? NULL
                         : keys[i] == KEY_ENV_BLOCK ? slip_in_variable(plan, entry)
                                                    : slip_in_path(&(struct check){plan, keys[i], &listings}, entry);
      if (typo) {
        const char *text = text_format(plan->arena, "%s has \"%.300s\" (%s), which protects nothing: %s",
                                       schema_short_name(keys[i]), entry, item_origin(item->value), typo);
        return fail(why, "%s", text_inert(plan->arena, text, strlen(text)));
      }
    }
  }
  return true;
}
