/* The home guard. ~/.cache and ~/.local/share hold programs that run later, outside, so commands write to a copy.
 * To the Plan they are read-only, which is all that a backend has to enforce; see sandbox/overlays.h for the rest. */
#include "rules/rules.h"

#include "base/digest.h"
#include "rules/broad_paths.h"

#include <sys/stat.h>

static struct walk walk_to_copies(const struct plan *plan) {
  return walk_path(plan->host, host_own(plan->host, BASE_STATE, "overlays"));
}

const char *plan_project_name(const struct plan *plan) {
  return text_format(plan->arena, "%.24s-%s", plan->workspace->name, digest(plan->arena, plan->workspace->path, 12));
}

struct overlay *plan_overlay_at(const struct plan *plan, const struct node *node) {
  struct overlay *innermost = NULL;
  list_each(overlay, &plan->overlays) {
    bool nearer = !innermost || node_contains(innermost->node, (*overlay)->node);
    innermost = node_contains((*overlay)->node, node) && nearer ? *overlay : innermost;
  }
  return innermost;
}

/* A workspace that is too broad to be opened, such as home, counts only once the user has named it. */
static bool is_part_of_project(const struct plan *plan, const struct node *node) {
  const struct node *workspace = plan->workspace;
  if (!node_contains(workspace, node) || is_kept_from(plan, workspace, node)) {
    return false;
  }
  list_each(rule, &plan->rules) {
    if (rule->node == workspace && rule_has(rule, TRAIT_WRITABLE) && strchr("/~", *rule->reason)) {
      return true;
    }
  }
  return !is_too_broad(plan, &(struct walk){.node = workspace});
}

/* As with XDG_CACHE_HOME=/tmp. That is not the user's own, and other programs expect what is written there. */
static bool is_everybodys(const struct node *node) {
  return node->kind == NODE_DIRECTORY && (node_stat(node)->mode & (S_ISVTX | S_IWOTH)) == (S_ISVTX | S_IWOTH);
}

struct overlay *plan_add_overlay(struct plan *plan, const struct node *node, enum base_directory base,
                                 const char *name) {
  struct overlay *overlay = arena_new(plan->arena, struct overlay);
  *overlay = (struct overlay){node, base,
                              text_format(plan->arena, "%s/v1/%s/%s-%s", walk_to_copies(plan).node->path,
                                          plan_project_name(plan), name, digest(plan->arena, node->path, 8))};
  list_push(plan->arena, &plan->overlays, overlay);
  size_t kept = 0;
  list_each(listed, &plan->rules) {
    if (listed->node != node || !rule_has(listed, TRAIT_WRITABLE) || listed->access != ACCESS_WRITE) {
      plan->rules.items[kept++] = *listed;
    }
  }
  plan->rules.count = kept;
  struct rule rule = rule_from(plan, KEY_GUARD_HOME, RULE_GRANT, ACCESS_READ, "your own files, which never change");
  rule.node = node;
  rule.overlay = overlay;
  rule.create = rule.derived = true;
  plan_add(plan, rule);
  return overlay;
}

static void guard(struct plan *plan, enum base_directory base, const char *name) {
  struct walk walk = walk_path(plan->host, host_base(plan->host, base));
  const struct node *node = walk.node;
  const struct overlay *other = plan_overlay_at(plan, node);
  if (walk.error || !plan_lists_writable(plan, node) || is_part_of_project(plan, node) || is_everybodys(node) ||
      (node->kind != NODE_DIRECTORY && node->kind != NODE_MISSING) || (other && other->node == node)) {
    return;
  }
  plan_add_overlay(plan, node, base, name);
}

void add_home_guard(struct plan *plan) {
  /* Where all of home is writable, the user has chosen that, and a copy of two parts would only mislead. */
  if (policy_flag(plan->policy, KEY_GUARD_HOME) && !plan_lists_writable(plan, plan->home)) {
    guard(plan, BASE_CACHE, "cache");
    guard(plan, BASE_DATA, "data");
  }
  /* With the guard off too: a copy may hold what this policy hides, and other launches trust its locks. */
  struct walk copies = walk_to_copies(plan);
  struct rule rule = rule_from(plan, KEY_GUARD_HOME, RULE_FIRM, ACCESS_HIDDEN, "each project's copy of your caches");
  rule.create = policy_flag(plan->policy, KEY_GUARD_HOME);
  if (!copies.error && (rule.create || copies.node->kind == NODE_DIRECTORY)) {
    plan_protect(plan, rule, &copies);
  }
}
