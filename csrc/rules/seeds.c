/* home_seeded: copies of dotfiles in a home that otherwise shows nothing. */
#include "rules/rules.h"

#include "base/path.h"
#include "host/git_settings.h"
#include "rules/entries.h"

#include <errno.h>

enum { LARGEST_SEED = 1 << 20 };

const char *seeded_path(struct plan *plan, const char *name) {
  const char *relative = text_after(name, "~/");
  return path_simplify(plan->arena, path_anchor(plan->arena, plan->home->path, relative ? relative : name));
}

/* git_config_copies.c has dealt with those that git reads of its own accord. */
static const char *without_secrets(struct arena *arena, const char *text) {
  struct git_settings settings = git_settings_parse(arena, text);
  bool any = git_settings_redact(arena, &settings) || git_remarks_hold_secret(arena, text);
  return any ? git_settings_text(arena, &settings) : text;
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
  if ((!walk.error && walk.node->kind == NODE_MISSING) || shown || plan_substitutes(plan, path) ||
      plan_substitutes(plan, walk.node->path) || access_reaches_host(region->access)) {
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
  const char *text = git ? without_secrets(plan->arena, buffer_text(&contents)) : buffer_text(&contents);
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
