/* A tool takes what it cannot see for deleted, and cleans up after it. */
#include "rules/rules.h"

#include "host/repository.h"

enum { MOST_WORKTREES = 64 }; /* past that, the git guard makes their git directories read-only */

/* Git prunes a worktree whose .git is missing. One whose .git is invalid it will not prune, remove, move or work in. */
static const char stub[] = "This worktree is out of the sandbox's sight.\n";

/* Nothing can be mounted in a container's masks. feature/aside repairs what git does for lack of a stub. */
static bool takes_stub(const struct plan *plan, const struct node *pointer) {
  const struct region *region = plan_region(plan, pointer);
  region = region->boundary ? region : region->outer;
  return !access_reaches_host(region->access) &&
         (!plan->root.foreign || region->access == ACCESS_PRIVATE || node_contains(region->node, plan->workspace));
}

static void add_stubs(struct plan *plan, const struct node *common) {
  struct host *host = plan->host;
  const struct node *registry = walk_child(host, common, "worktrees");
  struct directory entries = {0};
  if (registry->kind != NODE_DIRECTORY || !node_list(host, registry, &entries) || entries.count > MOST_WORKTREES) {
    return;
  }
  list_each(entry, &entries) {
    const struct node *own = walk_child(host, registry, entry->name);
    const char *named = repository_pointer(host, own, "gitdir", "");
    const struct node *pointer = named ? walk_from(host, own, named).node : NULL;
    /* A command can write `gitdir`, so only the other end is evidence. */
    if (pointer && pointer->kind == NODE_FILE && text_equal(pointer->name, ".git") && takes_stub(plan, pointer) &&
        repository_at(host, pointer->parent).own == own) {
      list_push(plan->arena, &plan->substitutes, (struct substitute){pointer->path, stub});
    }
  }
}

void add_worktree_stubs(struct plan *plan) {
  struct nodes commons = {0};
  struct repository around = repository_around(plan->host, plan->workspace);
  if (around.own) {
    list_push(plan->arena, &commons, around.common);
  }
  list_each(rule, &plan->rules) { /* submodules, and the repositories that are listed */
    if (rule->copy && rule->copy->common && !nodes_contain(&commons, rule->copy->common)) {
      list_push(plan->arena, &commons, rule->copy->common);
    }
  }
  list_each(common, &commons) {
    if (access_reaches_host(plan_region(plan, *common)->access)) {
      add_stubs(plan, *common);
    }
  }
}

static struct verdict judge_so_far(const struct plan *plan, const char *path) {
  struct plan *trial = plan_amend(plan);
  memset(&trial->absent_secrets, 0, sizeof trial->absent_secrets); /* which resolving changes in place */
  resolve_regions(trial);
  return plan_judge(trial, path);
}

/* uv and Poetry delete a virtualenv whose interpreter is gone, and the history does not cover one. */
void guard_stranded_environments(struct plan *plan) {
  const struct node *environment = walk_child(plan->host, plan->workspace, ".venv");
  if (environment->kind != NODE_DIRECTORY || !plan_lists_writable(plan, environment)) {
    return;
  }
  struct walk interpreter = walk_from(plan->host, environment, "bin/python");
  if (interpreter.error || interpreter.node->kind != NODE_FILE) {
    return;
  }
  struct verdict verdict = judge_so_far(plan, text_format(plan->arena, "%s/bin/python", environment->path));
  if (!access_reaches_host(verdict.access) && !rule_is_foreign_root(plan, verdict.rule)) {
    struct rule rule = rule_from(plan, KEY_ENABLED, RULE_GUARD, ACCESS_READ,
                                 text_format(plan->arena,
                                             "tools would replace it, since its interpreter %s is out of sight; "
                                             "policy.ro_paths can show that",
                                             verdict.path));
    rule.node = environment;
    plan_add(plan, rule);
  }
}
