#include "rules/rules.h"

#include <dirent.h>
#include <errno.h>

void plan_add(struct plan *plan, struct rule rule) {
  rule.traits |= key_traits(rule.key);
  list_push(plan->arena, &plan->rules, rule);
}

void plan_protect(struct plan *plan, struct rule rule, const struct walk *walk) {
  rule.traits |= key_traits(rule.key);
  list_each(detour, &walk->detours) {
    if ((*detour)->kind == NODE_LINK) {
      struct rule *cause = arena_new(plan->arena, struct rule);
      *cause = rule;
      list_push(plan->arena, &plan->watches, (struct watch){*detour, cause});
    }
  }
  /* After an error the rule falls on the last place reached: a directory made unsearchable by one
   * command could be opened up again by the next. That goes for the workspace too, so it does not yield. */
  rule.kind = walk->error == EACCES && rule.kind == RULE_GUARD ? RULE_FIRM : rule.kind;
  rule.node = walk->node;
  if (walk->error != ELOOP && walk->error != ENAMETOOLONG) {
    plan_add(plan, rule);
  }
}

void plan_protect_link_targets(struct plan *plan, struct rule rule, const struct node *directory) {
  struct directory entries = {0};
  if (directory->kind != NODE_DIRECTORY || node_contains(directory, plan->workspace) ||
      !node_list(plan->host, directory, &entries)) {
    return;
  }
  rule.create = false;
  list_each(entry, &entries) {
    if (entry->type == DT_LNK || entry->type == DT_UNKNOWN) {
      struct walk walk = walk_from(plan->host, directory, entry->name);
      plan_protect(plan, rule, &walk);
    }
  }
}

struct rule rule_from(const struct plan *plan, enum key_id key, enum rule_kind kind, enum access access,
                      const char *reason) {
  return (struct rule){.kind = kind,
                       .access = access,
                       .key = key,
                       .layer = plan->policy->settings[key].layer,
                       .reason = reason,
                       .traits = key_traits(key)};
}
