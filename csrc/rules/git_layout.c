/* What git needs beyond the workspace in order to work in it. */
#include "rules/rules.h"

#include "host/repository.h"

static void grant_git_directory(struct plan *plan, const struct repository *repository) {
  if (repository->worktree != plan->workspace || !repository->own || !plan_derives_grants(plan) ||
      !plan_lists_writable(plan, plan->workspace) || plan_lists_writable(plan, repository->common)) {
    return;
  }
  if (!repository->links_back) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "%s stays read-only, because it does not name this worktree as its own; if it is this "
                            "worktree's repository, add it to rw_paths",
                            repository->common->path));
    return;
  }
  struct rule rule = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_WRITE, "this worktree's git directory");
  rule.node = repository->common;
  rule.derived = true;
  plan_add(plan, rule);
}

void add_git_layout(struct plan *plan) {
  struct repository around = repository_around(plan->host, plan->workspace);
  grant_git_directory(plan, &around);
}
