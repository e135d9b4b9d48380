/* From hidden_paths to rules. */
#include "rules/rules.h"

#include "rules/entries.h"
#include "rules/glob.h"

#include <unistd.h>

struct hiding {
  struct patterns patterns;
  LIST(struct rule) rules; /* one for each pattern */
};

struct holes {
  struct rule *items;
  size_t count, capacity;
};

static void add_entry(struct plan *plan, struct hiding *self, const struct value *entry, bool floor) {
  bool exception = *entry->string == '!';
  struct rule rule = {NULL,
                      exception ? RULE_UNHIDE : RULE_HIDE,
                      ACCESS_HIDDEN,
                      KEY_HIDDEN_PATHS,
                      item_origin(entry),
                      entry->string,
                      .floor = floor};
  struct strings spellings = entry_spellings(plan, entry->string + exception);
  list_each(spelling, &spellings) {
    struct pattern pattern;
    struct walk to_base;
    struct failure why;
    if (!glob_parse(plan->host, *spelling, &pattern, &to_base, &why)) {
      if (!item_is_builtin(entry)) {
        plan_notice(plan, !exception,
                    text_format(plan->arena, "policy.hidden_paths: %s is left out: %s", entry->string, why.message));
      }
    } else if (exception && (to_base.error || replaceable_link_in(plan, &to_base))) {
      continue;
    } else if (pattern.names.count == 0 && !exception) {
      /* Somebody else's closed directory hides its contents by itself. */
      if (!to_base.error || node_stat(to_base.node)->owner == geteuid()) {
        plan_protect(plan, rule, &to_base);
      }
    } else {
      pattern.protective = !exception;
      pattern.entry = item_is_builtin(entry) ? NULL : entry->string;
      list_push(plan->arena, &self->patterns, pattern);
      list_push(plan->arena, &self->rules, rule);
    }
  }
}

static const struct rule *find_hide(const struct plan *plan, const struct node *node, bool floor) {
  list_each(rule, &plan->rules) {
    if (rule->node == node && rule->kind == RULE_HIDE && rule_is_listed_secret(rule) && rule->floor == floor) {
      return rule;
    }
  }
  return NULL;
}

static bool is_hole(const struct holes *holes, const struct node *node, bool floor) {
  list_each(hole, holes) {
    if (hole->node == node && hole->floor == floor) {
      return true;
    }
  }
  return false;
}

/* A mask with a hole in it makes the other files seem deleted, and `git commit -a` would commit that. So within
 * the workspace the directories on the way to a hole stay, and their other entries are hidden one by one. */
static void hide_around(struct plan *plan, const struct holes *holes, const struct node *hole, bool floor) {
  struct rule top = {0};
  for (const struct node *node = hole->parent;
       node && node_contains(plan->workspace, node) && !is_hole(holes, node, floor); node = node->parent) {
    const struct rule *rule = find_hide(plan, node, floor);
    top = rule ? *rule : top;
  }
  struct rule rule = top;
  for (const struct node *node = hole; top.node && node != top.node; node = node->parent) {
    struct directory entries = {0};
    if (node_contains(plan->workspace, plan->home) || !node_list(plan->host, node->parent, &entries)) {
      return;
    }
    rule.kind = RULE_HIDE;
    list_each(entry, &entries) {
      rule.node = walk_child(plan->host, node->parent, entry->name);
      if (rule.node->kind != NODE_LINK) {
        plan_add(plan, rule);
      }
    }
    rule.kind = RULE_UNHIDE;
    rule.node = node->parent;
    plan_add(plan, rule);
    rule.node = node;
    plan_add(plan, rule);
  }
}

static void add_match(struct plan *plan, struct rule rule, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  if (rule.kind == RULE_HIDE) {
    plan_protect(plan, rule, &walk);
  } else if (!walk.error && walk.node->kind != NODE_MISSING && !replaceable_link_in(plan, &walk)) {
    /* A link named like an exception must not uncover what it points at. */
    plan_grant(plan, rule, &walk);
  }
}

bool add_hidden_paths(struct plan *plan, struct failure *why) {
  const struct value *floor = policy_floor(plan->policy, KEY_HIDDEN_PATHS);
  struct hiding self = {0};
  list_each(entry, policy_value(plan->policy, KEY_HIDDEN_PATHS)) {
    bool admins = floor && value_contains(floor, entry->value);
    add_entry(plan, &self, entry->value, admins);
  }
  if (!glob_match(plan->host, &self.patterns, why)) {
    return fail(why, "policy.hidden_paths: %s", why->message);
  }
  for (size_t i = 0; i < self.patterns.count; i++) {
    const struct pattern *pattern = &self.patterns.items[i];
    self.rules.items[i].traits = key_traits(KEY_HIDDEN_PATHS);
    list_push(plan->arena, &plan->globs, (struct glob){pattern->base, pattern->names, &self.rules.items[i]});
    list_each(match, &pattern->matches) {
      add_match(plan, self.rules.items[i], *match);
    }
  }
  return true;
}

/* A listed path within a hidden directory is a hole just as an exception is. */
static bool opens_hole(const struct plan *plan, const struct rule *rule) {
  bool listed =
      rule->kind == RULE_GRANT && (!rule->derived || rule_has(rule, TRAIT_SOCKET)) && access_reaches_host(rule->access);
  return listed && !find_hide(plan, rule->node, false);
}

void keep_hidden_entries(struct plan *plan) {
  struct holes holes = {0};
  for (size_t i = 0; i < plan->rules.count && policy_value(plan->policy, KEY_HIDDEN_PATHS)->count > 0; i++) {
    const struct rule *rule = &plan->rules.items[i];
    if (node_contains(plan->workspace, rule->node) && rule->node->kind != NODE_MISSING &&
        (rule->kind == RULE_UNHIDE || opens_hole(plan, rule))) {
      list_push(plan->arena, &holes, *rule);
    }
  }
  list_each(hole, &holes) {
    hide_around(plan, &holes, hole->node, hole->floor);
  }
}
