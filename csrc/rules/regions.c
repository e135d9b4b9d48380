/* One sweep over the rules in path order, which settles what beats what. */
#include "rules/rules.h"

#include <stdlib.h>

/* The rules in force at one path. */
struct scope {
  const struct node *node;
  const struct rule *grant, *guard, *firm, *shown, *revealed;
  const struct rule *hide[2]; /* the user's and the admin's */
  const struct region *boundary;
};

/* A guard may be lost with a warning and a hard rule may not, so of two that say the same the hard one has to stand. */
static int weight_of(const struct rule *rule) {
  return 2 * (int)rule->access + (rule->kind == RULE_FIRM && schema[rule->key].flags & KEY_HARD);
}

static int compare_rules(const void *left, const void *right) {
  const struct rule *a = *(const struct rule *const *)left, *b = *(const struct rule *const *)right;
  int order = a->node == b->node ? 0 : node_compare(a->node, b->node);
  order = order ? order : weight_of(a) - weight_of(b);
  /* Among equals the one added first comes last, and so is the one that an explanation names. */
  return order ? order : (a < b) - (a > b);
}

static const struct rule *stricter(const struct rule *old, const struct rule *new) {
  return old && old->access > new->access ? old : new;
}

/* A grant of ours gives way to any that was listed for the same path, and to ro_paths around it. */
static const struct rule *best_grant(const struct scope *scope, const struct rule *const *rules, size_t count) {
  const struct rule *best = NULL;
  for (size_t i = 0; i < count; i++) {
    const struct rule *rule = rules[i];
    bool held_back = rule->derived && rule->access == ACCESS_WRITE && !rule->create &&
                     (scope->hide[0] || rule_has(scope->grant, TRAIT_CEILING));
    if (rule->kind == RULE_GRANT && !held_back && (!best || best->derived || !rule->derived)) {
      best = rule;
    }
  }
  return best;
}

/* Takes in the rules of one path. Returns the guard that yielded there, if any. */
static const struct rule *take_rules(struct scope *scope, const struct rule *const *rules, size_t count) {
  const struct rule *grant = best_grant(scope, rules, count), *yielded = NULL;
  bool yields = false, unhides[2] = {false, false};
  if (grant) {
    scope->grant = grant;
    scope->hide[0] = scope->revealed = NULL;
  }
  for (size_t i = 0; i < count; i++) {
    const struct rule *rule = rules[i];
    scope->guard = rule->kind == RULE_GUARD ? stricter(scope->guard, rule) : scope->guard;
    scope->firm = rule->kind == RULE_FIRM ? stricter(scope->firm, rule) : scope->firm;
    scope->shown = rule->kind == RULE_SHOW ? rule : scope->shown;
    scope->revealed = rule->kind == RULE_REVEAL ? rule : scope->revealed;
    scope->hide[rule->floor] = rule->kind == RULE_HIDE ? rule : scope->hide[rule->floor];
    unhides[rule->floor] |= rule->kind == RULE_UNHIDE;
    yields |= rule->kind == RULE_YIELD;
  }
  for (size_t i = 0; i < COUNT_OF(unhides); i++) {
    scope->hide[i] = unhides[i] ? NULL : scope->hide[i];
  }
  if (yields) {
    yielded = scope->guard;
    scope->guard = NULL;
  }
  return yielded;
}

static const struct rule *cap(const struct rule *rule, const struct rule *ceiling) {
  /* Where the host's files are out of reach already, there is nothing to protect. */
  return ceiling && access_reaches_host(rule->access) ? stricter(rule, ceiling) : rule;
}

static const struct rule *decide(const struct scope *scope) {
  const struct rule *grant =
      scope->revealed && !access_reaches_host(scope->grant->access) ? scope->revealed : scope->grant;
  const struct rule *rule = cap(cap(cap(cap(grant, scope->hide[1]), scope->hide[0]), scope->guard), scope->firm);
  return scope->shown && !access_reaches_host(rule->access) ? scope->shown : rule;
}

/* A hidden place needs no mask of its own where what surrounds it is out of reach, and must not appear there. */
static const struct rule *decide_within(const struct plan *plan, const struct scope *scope,
                                        const struct region *outer) {
  const struct rule *rule = decide(scope);
  /* In a container a link is made from inside, which only a private directory allows. */
  if (plan->root.foreign && rule->kind == RULE_SHOW && scope->node->kind == NODE_LINK &&
      (!outer->outer || outer->access > ACCESS_PRIVATE)) {
    return outer->rule;
  }
  return outer && rule->access == ACCESS_HIDDEN && !access_reaches_host(outer->access) ? outer->rule : rule;
}

/* The rule that would close this path, were it not out of reach already. */
static const struct rule *covered_rule(const struct scope *scope, const struct rule *decided) {
  static const struct rule open = {.access = ACCESS_WRITE};
  struct scope exposed = *scope;
  exposed.grant = access_reaches_host(scope->grant->access) ? scope->grant : &open;
  const struct rule *rule = decide(&exposed);
  bool exists = scope->node->kind != NODE_MISSING && scope->node->kind != NODE_LINK;
  bool own = exists && rule->node == scope->node;
  return own && rule != decided && !access_reaches_host(decided->access) && !rule_has(rule, TRAIT_SOCKET) ? rule : NULL;
}

static bool is_guard(const struct rule *rule) {
  return rule->access == ACCESS_READ && rule_has(rule, TRAIT_RUNS_LATER);
}

/* A guard may be lost with a warning and a hard rule may not, so where both close a path the hard one has to stand. */
static const struct rule *hard_rule_under_guard(const struct scope *scope, const struct rule *decided) {
  const struct region *outer = scope->boundary;
  bool guarded = outer && (is_guard(outer->rule) || (outer->access == ACCESS_WRITE && is_guard(decided)));
  if (!guarded || decided->access != ACCESS_READ || scope->node->kind == NODE_MISSING) {
    return NULL;
  }
  const struct rule *candidates[] = {scope->firm, scope->grant};
  for (size_t i = 0; i < COUNT_OF(candidates); i++) {
    const struct rule *rule = candidates[i];
    if (rule && rule->node == scope->node && rule_has(rule, TRAIT_CEILING)) {
      return rule;
    }
  }
  return NULL;
}

/* A guard leaves no directory in the project, short of our state, which a launch fills in any case. */
static bool may_create(const struct plan *plan, const struct rule *rule, const struct node *node) {
  bool in_project =
      is_in_project(plan, node) && node != walk_path(plan->host, host_own(plan->host, BASE_STATE, NULL)).node;
  return rule->create && rule->node == node && (rule->access == ACCESS_WRITE || !in_project);
}

/* Applied to outcomes and not to grants, so that a read-only launch sees neither more nor less than any other. */
static const struct rule *without_writes(const struct plan *plan, const struct rule *rule) {
  if (!plan->policy->read_only || rule->access != ACCESS_WRITE) {
    return rule;
  }
  struct rule *reading = arena_new(plan->arena, struct rule);
  *reading = rule_from(plan, KEY_APPROVAL_PRESET, RULE_GRANT, ACCESS_READ, "read-only");
  reading->node = rule->node;
  reading->traits = TRAIT_NARROWED;
  return reading;
}

/* Makes the workspace a boundary, and lets nothing within it be writable on the host. */
static void stage_region(struct plan *plan, struct region *region) {
  if (region->node == plan->workspace) {
    region->boundary |= access_reaches_host(region->access);
  } else if (region->outer && region->boundary && region_is_staged(plan, region)) {
    /* A bind can only come from the host, so the overlay cannot be brought back within a hole in it. */
    struct rule *rule = arena_new(plan->arena, struct rule);
    *rule = rule_from(plan, KEY_STAGED, RULE_FIRM, ACCESS_READ, "within a part of the workspace that is not staged");
    rule->traits = TRAIT_UNSTAGED;
    region->rule = rule;
    region->access = ACCESS_READ;
    region->boundary = region->outer->access != ACCESS_READ;
    if (!rule_has(region->outer->rule, TRAIT_UNSTAGED) && region->node->kind != NODE_MISSING) {
      plan_notice(plan, true,
                  text_format(plan->arena, "%s is read-only: it cannot be staged while what surrounds it is closed",
                              region->node->path));
    }
  }
}

/* Returns false for a missing path that stays missing, and that no backend could enforce. */
static bool add_region(struct plan *plan, struct region *regions, struct scope *scope) {
  const struct region *outer = scope->boundary;
  const struct rule *rule = without_writes(plan, decide_within(plan, scope, outer));
  const struct rule *hard = hard_rule_under_guard(scope, rule);
  rule = hard ? hard : rule;
  struct region region = {
      .node = scope->node,
      .access = rule->access,
      .rule = rule,
      .outer = outer,
      .covered = covered_rule(scope, rule),
      .boundary = !outer || hard || outer->access != rule->access || outer->rule->overlay != rule->overlay ||
                  (!access_reaches_host(rule->access) && rule != outer->rule),
      .concealed = scope->hide[0] || scope->hide[1],
      /* What the sandbox makes for itself can stand where the host has nothing, if not on the host's disk. */
      .missing = scope->node->kind == NODE_MISSING &&
                 (access_reaches_host(rule->access) || !outer || access_reaches_host(outer->access)),
  };
  if (plan->stage) {
    stage_region(plan, &region);
    rule = region.rule;
  }
  if (outer && region.boundary && region.missing && !may_create(plan, rule, scope->node)) {
    if (rule->access == ACCESS_WRITE && rule_has(rule, TRAIT_WRITABLE)) {
      plan_notice(plan, false, text_format(plan->arena, "%s does not exist, so it is left out", scope->node->path));
    } else if (outer->access == ACCESS_WRITE) {
      list_push(plan->arena, &plan->watches, (struct watch){scope->node, rule});
    }
    if (rule->access == ACCESS_HIDDEN && rule_has(rule, TRAIT_SECRET)) {
      list_push(plan->arena, &plan->absent_secrets, (struct watch){scope->node, rule});
    }
    return false;
  }
  regions[plan->regions.count] = region;
  scope->boundary = region.boundary ? &plan->regions.items[plan->regions.count] : outer;
  plan->regions.count++;
  plan->relies_on[rule->key] |= region.boundary && !rule_has(rule, TRAIT_FIXTURE | TRAIT_NARROWED) &&
                                rule->kind != RULE_SHOW && rule->kind != RULE_REVEAL;
  if (region.covered && !(schema[rule->key].flags & KEY_HARD)) {
    plan->relies_on[region.covered->key] = true;
  }
  return true;
}

static void notice_overruled(struct plan *plan, const struct scope *scope, const struct rule *yielded) {
  const struct rule *rule = decide(scope), *grant = scope->grant;
  if (yielded && scope->node == plan->workspace && rule->access == ACCESS_WRITE) {
    plan_notice(plan, false,
                text_format(plan->arena, "the workspace lies in %s (%s), so that guard yields there",
                            yielded->node->path, yielded->reason));
  } else if (grant->node == scope->node && grant->access == ACCESS_WRITE && rule->access != ACCESS_WRITE) {
    plan_notice(plan, true,
                text_format(plan->arena, "%s is not writable although it is listed: %s protects %s", scope->node->path,
                            schema_short_name(rule->key), rule->reason));
  }
}

static void notice_exceptions(struct plan *plan, const struct scope *scope, const struct rule *const *rules,
                              size_t count) {
  for (size_t i = 0; scope->hide[1] && i < count; i++) {
    if (rules[i]->kind == RULE_UNHIDE && rule_is_listed_secret(rules[i]) && *rules[i]->reason == '!') {
      plan_notice(plan, true,
                  text_format(plan->arena, "policy.hidden_paths: %s is left out, since the admin floor (%s) hides %s",
                              rules[i]->reason, plan->policy->layers.items[0]->name, scope->node->path));
    }
  }
}

static void drop_needless_watches(struct plan *plan) {
  __typeof__(plan->watches) all = plan->watches;
  memset(&plan->watches, 0, sizeof plan->watches);
  list_each(watch, &all) {
    if (plan_region(plan, watch->node)->access == ACCESS_WRITE) {
      list_push(plan->arena, &plan->watches, *watch);
    }
  }
}

static bool leads_to(const struct node *node, const struct nodes *places) {
  list_each(place, places) {
    if (node != *place && node_contains(node, *place)) {
      return true;
    }
  }
  return false;
}

/* A hidden directory that a launch makes on the way to another place is hidden from the start, around that place. */
static void hide_what_we_create(struct plan *plan) {
  struct nodes made = {0};
  list_each(rule, &plan->rules) {
    if (rule->create && rule->kind == RULE_GRANT && rule->node->kind == NODE_MISSING) {
      list_push(plan->arena, &made, rule->node);
    }
  }
  list_each(rule, &plan->rules) { /* no grant holds beneath the floor's, so nothing is made there */
    rule->create |= !rule->floor && rule->access == ACCESS_HIDDEN && rule->node->kind == NODE_MISSING &&
                    leads_to(rule->node, &made);
  }
  size_t kept = 0;
  list_each(secret, &plan->absent_secrets) {
    struct rule rule = *secret->rule;
    rule.node = secret->node;
    rule.create = leads_to(secret->node, &made);
    rule.create ? plan_add(plan, rule) : (void)(plan->absent_secrets.items[kept++] = *secret);
  }
  plan->absent_secrets.count = kept;
}

void resolve_regions(struct plan *plan) {
  hide_what_we_create(plan);
  size_t count = plan->rules.count, depth = 0;
  const struct rule **sorted = arena_alloc(plan->arena, count * sizeof(const struct rule *));
  for (size_t i = 0; i < count; i++) {
    sorted[i] = &plan->rules.items[i];
  }
  qsort(sorted, count, sizeof(const struct rule *), compare_rules);
  /* Sized once, because regions point at one another. */
  struct region *regions = arena_alloc(plan->arena, count * sizeof *regions);
  plan->regions.items = regions;
  plan->regions.count = 0;
  struct scope *stack = arena_alloc(plan->arena, (count + 1) * sizeof *stack);
  stack[0].grant = sorted[0];

  for (size_t first = 0, end = 0; first < count; first = end) {
    const struct node *node = sorted[first]->node;
    while (end < count && sorted[end]->node == node) {
      end++;
    }
    while (depth > 0 && !node_contains(stack[depth].node, node)) {
      depth--;
    }
    struct scope scope = stack[depth];
    scope.node = node;
    const struct rule *yielded = take_rules(&scope, sorted + first, end - first);
    if (add_region(plan, regions, &scope)) {
      notice_overruled(plan, &scope, yielded);
      notice_exceptions(plan, &scope, sorted + first, end - first);
    }
    stack[++depth] = scope; /* even for a missing path, or a grant beneath it would make what it closes */
  }
  drop_needless_watches(plan);
}
