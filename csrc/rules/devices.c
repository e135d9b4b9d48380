/* From policy.devices to rules, one for each device node, so that devices_deny is asked about every one. */
#include "rules/rules.h"

#include "base/path.h"
#include "rules/entries.h"
#include "rules/glob.h"

#include <fnmatch.h>

enum { DEEPEST = 4 };

/* The entry that matches the path or a directory above it, or NULL. */
static const char *matching_entry(struct plan *plan, const struct value *entries, const char *path) {
  list_each(entry, entries) {
    const char *pattern = entry->value->string;
    bool literal = *pattern == '/' && !strpbrk(pattern, "*?[");
    for (const char *at = path; at[1]; at = path_parent(plan->arena, at)) {
      if (fnmatch(pattern, at, FNM_PATHNAME) == 0) {
        return pattern;
      }
    }
    if (literal && path_contains(walk_path(plan->host, pattern).node->path, path) &&
        !walk_path(plan->host, pattern).error) {
      return pattern;
    }
  }
  return NULL;
}

static const char *objection(struct plan *plan, const char *spelling, const struct node *node) {
  const struct value *deny = policy_value(plan->policy, KEY_DEVICES_DENY),
                     *floor = policy_floor(plan->policy, KEY_DEVICES);
  const char *denied = matching_entry(plan, deny, node->path);
  denied = denied ? denied : matching_entry(plan, deny, spelling);
  if (denied) {
    return text_format(plan->arena, "policy.devices_deny has %s", denied);
  }
  if (floor && !matching_entry(plan, floor, node->path)) {
    return "the admin floor does not allow it";
  }
  return path_contains("/dev", node->path) ? NULL : "it is not beneath /dev";
}

static void add_device(struct plan *plan, const struct value *entry, const char *path, int depth) {
  struct walk walk = walk_path(plan->host, path);
  struct directory entries = {0};
  if (walk.error || walk.node->kind == NODE_MISSING) {
    return; /* a machine without a GPU is no error */
  }
  const char *problem = objection(plan, path, walk.node);
  if (problem && walk.node->kind != NODE_DIRECTORY) {
    plan_notice(plan, true, text_format(plan->arena, "the device %s is left out: %s", path, problem));
  } else if (walk.node->kind == NODE_SPECIAL) {
    plan_grant(plan, (struct rule){NULL, RULE_GRANT, ACCESS_WRITE, KEY_DEVICES, item_origin(entry), entry->string},
               &walk);
  } else if (depth < DEEPEST && path_contains("/dev", walk.node->path) && node_list(plan->host, walk.node, &entries)) {
    list_each(child, &entries) {
      add_device(plan, entry, path_join(plan->arena, path, child->name), depth + 1);
    }
  }
}

bool add_devices(struct plan *plan, struct failure *why) {
  list_each(entry, policy_value(plan->policy, KEY_DEVICES)) {
    struct pattern pattern;
    struct walk to_base;
    if (!glob_parse(plan->host, entry->value->string, &pattern, &to_base, why) || to_base.error) {
      continue;
    }
    if (!path_contains("/dev", pattern.base->path)) {
      return fail(why, "policy.devices: %s is not beneath /dev; list other paths in rw_paths", entry->value->string);
    }
    if (pattern.names.count == 0 && !strpbrk(entry->value->string, "*?[")) { /* as it was spelled, links and all */
      list_push(plan->arena, &pattern.matches, plan_expand(plan->host, entry->value->string, why));
    } else if (!glob_match(plan->host, &(struct patterns){&pattern, 1, 1}, why)) {
      return fail(why, "policy.devices: %s", why->message);
    }
    list_each(match, &pattern.matches) {
      add_device(plan, entry->value, *match, 0);
    }
  }
  return true;
}
