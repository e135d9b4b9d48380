/* home_seeded: copies of dotfiles in a home that otherwise shows nothing. */
#include "rules/rules.h"

#include "base/path.h"
#include "host/git_config.h"
#include "rules/entries.h"

#include <errno.h>
#include <strings.h>

enum { LARGEST_SEED = 1 << 20, REMOVED = '\x01' };

const char *seeded_path(struct plan *plan, const char *name) {
  const char *relative = text_after(name, "~/");
  return path_simplify(plan->arena, path_anchor(plan->arena, plan->home->path, relative ? relative : name));
}

static bool holds_password(const char *line) {
  const char *scheme = strstr(line, "://"), *at = scheme ? strpbrk(scheme + 3, "@/") : NULL;
  return at && *at == '@' && scheme - line >= 4 && strchr("sSpP", scheme[-1]); /* http(s), not ssh://git@ */
}

static bool is_credential(const struct git_reader *item) {
  static const char *const secret_keys[] = {"extraheader", "token",      "oauth-token", "password", "smtppass",
                                            "pass",        "cookiefile", "askpass",     NULL};
  const char *name = buffer_text(&item->name), *dot = strrchr(name, '.');
  return text_after(name, "credential.") || text_index(secret_keys, dot ? dot + 1 : name) >= 0 ||
         holds_password(name) || holds_password(buffer_text(&item->value));
}

/* Without credential helpers, authorization headers, tokens and URLs that carry a login. */
static const char *without_credentials(struct arena *arena, const char *text) {
  struct git_reader item = git_reader_start(arena, text);
  size_t start = item.at;
  char *marked = text_copy(arena, text);
  for (enum git_item kind; (kind = git_reader_next(&item)) != GIT_END;) {
    for (size_t at = item.start; at < item.at && (kind == GIT_MALFORMED || is_credential(&item)); at++) {
      marked[at] = REMOVED;
    }
  }
  struct strings lines = text_split(arena, marked + start, '\n'), kept = {0};
  list_each(line, &lines) { /* a section's name or a comment can hold a login too */
    const char *rest = text_slice(arena, *line, strcspn(*line, (char[]){REMOVED, '\0'})),
               *plain = text_trimmed(arena, rest);
    if ((*plain || text_equal(rest, *line)) && !holds_password(plain) && strncasecmp(plain, "[credential", 11) != 0) {
      list_push(arena, &kept, rest);
    }
  }
  return strings_join(arena, &kept, "\n");
}

static const char *objection(struct plan *plan, const struct value *entry, const struct walk *walk,
                             struct buffer *contents) {
  const struct value *floor = policy_floor(plan->policy, KEY_HOME_SEEDED);
  if (floor && !value_contains(floor, entry)) {
    return "the admin floor does not allow it";
  }
  if (plan_region(plan, walk->node)->concealed || replaceable_link_in(plan, walk)) {
    return "it is hidden, or lies behind a link that a command could have made";
  }
  if (walk->error || !node_read(walk->node, LARGEST_SEED, contents)) {
    return strerror(walk->error ? walk->error : errno);
  }
  return strlen(buffer_text(contents)) == contents->length ? NULL : "it is not text";
}

static void seed(struct plan *plan, const struct value *entry) {
  const char *path = seeded_path(plan, entry->string);
  struct walk walk = walk_path(plan->host, path);
  const struct region *region = plan_region(plan, walk_path(plan->host, path_parent(plan->arena, path)).node);
  bool shown = access_reaches_host(plan_judge(plan, path).access);
  if ((!walk.error && walk.node->kind == NODE_MISSING) || shown || access_reaches_host(region->access)) {
    return;
  }
  struct buffer contents = {.arena = plan->arena};
  const char *problem =
      path_contains(plan->home->path, path) ? objection(plan, entry, &walk, &contents) : "it is not beneath home";
  if (problem) {
    plan_notice(plan, true, text_format(plan->arena, "policy.home_seeded: %s is left out: %s", entry->string, problem));
    return;
  }
  bool git = text_ends_with(path, "/.gitconfig") || text_ends_with(path, "/git/config");
  const char *text = git ? without_credentials(plan->arena, buffer_text(&contents)) : buffer_text(&contents);
  list_push(plan->arena, &plan->substitutes, (struct substitute){path, text, region->access == ACCESS_PRIVATE});
  plan->relies_on[KEY_HOME_SEEDED] = true;
}

void add_seeded_files(struct plan *plan) {
  if (policy_is(plan->policy, KEY_HOME, "tmpwrite") || policy_is(plan->policy, KEY_HOME, "restricted")) {
    list_each(entry, policy_value(plan->policy, KEY_HOME_SEEDED)) {
      seed(plan, entry->value);
    }
  }
}
