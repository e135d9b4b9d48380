/* From hidden_paths to rules. */
#include "rules/rules.h"

#include "base/lookup.h"
#include "policy/entry.h"
#include "rules/entries.h"
#include "rules/glob.h"

#include <unistd.h>

struct hiding {
  struct patterns patterns;
  LIST(struct rule) rules; /* one for each pattern */
};

/* Rules by their paths. They point into the Plan's list as it was, which growing leaves intact. */
struct marks {
  struct mark {
    const char *path;
    const struct rule *rule;
  } * items;
  size_t count, capacity;
  struct lookup lookup;
};

/* Of the user, or of the admin. */
struct holes {
  struct marks hidden, open;
  struct marks spread; /* directories whose entries have been hidden one by one */
};

/* From a subdirectory the rest of the worktree is in sight too, and git would commit what lies there. */
static const char *from_top_of_worktree(const struct plan *plan, const char *entry) {
  bool is_relative =
      !strchr("/~$", *entry) && !text_after(entry, "urn:") && !text_after(entry, "..") && !text_equal(entry, ".");
  return is_relative && plan->worktree && plan->worktree != plan->workspace
             ? text_format(plan->arena, "%s/%s", entry_literal(plan->arena, plan->worktree->path), entry)
             : NULL;
}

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
  strings_add(plan->arena, &spellings, from_top_of_worktree(plan, entry->string + exception));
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

static const struct rule *find_mark(const struct plan *plan, const struct marks *marks, const struct node *node) {
  const struct mark *mark = lookup_find(plan->arena, &marks->lookup, marks, node->path);
  return mark ? mark->rule : NULL;
}

static void add_mark(const struct plan *plan, struct marks *marks, const struct node *node, const struct rule *rule) {
  list_push(plan->arena, marks, (struct mark){node->path, rule});
}

/* A mask with a hole in it makes the other files seem deleted, and `git commit -a` would commit that. So within
 * the workspace the directories on the way to a hole stay, and their other entries are hidden one by one. */
static void hide_around(struct plan *plan, struct holes *holes, const struct node *hole) {
  struct rule top = {0};
  for (const struct node *node = hole->parent;
       node && node_contains(plan->workspace, node) && !find_mark(plan, &holes->open, node); node = node->parent) {
    const struct rule *rule = find_mark(plan, &holes->hidden, node);
    top = rule ? *rule : top;
  }
  struct rule rule = top;
  for (const struct node *node = hole; top.node && node != top.node; node = node->parent) {
    struct directory entries = {0};
    if (node_contains(plan->workspace, plan->home) ||
        (!find_mark(plan, &holes->spread, node->parent) && !node_list(plan->host, node->parent, &entries))) {
      return;
    }
    add_mark(plan, &holes->spread, node->parent, plan->rules.items);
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
static bool opens_hole(const struct plan *plan, const struct holes *users, const struct rule *rule) {
  bool listed =
      rule->kind == RULE_GRANT && (!rule->derived || rule_has(rule, TRAIT_SOCKET)) && access_reaches_host(rule->access);
  return listed && !find_mark(plan, &users->hidden, rule->node);
}

void keep_hidden_entries(struct plan *plan) {
  struct holes holes[2] = {0};
  if (policy_value(plan->policy, KEY_HIDDEN_PATHS)->count == 0) {
    return;
  }
  list_each(rule, &plan->rules) {
    if (rule->kind == RULE_HIDE && rule_is_listed_secret(rule)) {
      add_mark(plan, &holes[rule->floor].hidden, rule->node, rule);
    }
  }
  list_each(rule, &plan->rules) {
    if (node_contains(plan->workspace, rule->node) && rule->node->kind != NODE_MISSING &&
        (rule->kind == RULE_UNHIDE || opens_hole(plan, &holes[false], rule))) {
      add_mark(plan, &holes[rule->floor].open, rule->node, rule);
    }
  }
  for (size_t i = 0; i < COUNT_OF(holes); i++) {
    list_each(hole, &holes[i].open) {
      hide_around(plan, &holes[i], hole->rule->node);
    }
  }
}
