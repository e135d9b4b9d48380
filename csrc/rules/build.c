#include "rules/build.h"

#include "plan/environment.h"
#include "plan/feature.h"
#include "rules/env_files.h"
#include "rules/git_user_config.h"
#include "rules/rules.h"
#include "rules/tool_settings.h"

static void add_at(struct plan *plan, const char *path, struct rule rule) {
  rule.node = walk_path(plan->host, path).node;
  plan_add(plan, rule);
}

static struct plan *start_plan(struct host *host, const struct policy *policy) {
  struct plan *plan = arena_new(host->arena, struct plan);
  *plan = (struct plan){.arena = host->arena,
                        .host = host,
                        .policy = policy,
                        .workspace = walk_path(host, host->workspace).node,
                        .home = walk_path(host, host_home(host)).node,

                        .network = true,
                        .privileged = policy_flag(policy, KEY_ALLOW_PRIVILEGED)};
  features_each(feature) {
    if ((*feature)->choose_root) {
      (*feature)->choose_root(plan);
    }
  }
  struct rule root = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_READ, "outside the writable paths");
  root.derived = true;
  add_at(plan, "/",
         plan->root.foreign ? rule_from(plan, KEY_ROOT, RULE_GRANT, ACCESS_PRIVATE, "the container's image") : root);
  add_at(plan, "/dev", rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_PRIVATE, "the sandbox's own devices"));
  add_at(plan, "/proc", rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_READ, "the sandbox's own view of processes"));
  add_at(plan, "/proc", rule_from(plan, KEY_ENABLED, RULE_FIRM, ACCESS_READ, "the sandbox's own view of processes"));
  if (!plan->root.foreign) {
    add_at(plan, host->enter, rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, "the sandbox's helper"));
  }
  return plan;
}

/* Where bwrap is told to mount a tmpfs, writes do not reach the host, and the Plan has to know. */
static void add_tmpfs_arguments(struct plan *plan) {
  struct strings words = value_to_strings(plan->arena, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS));
  plan->relies_on[KEY_BWRAP_EXTRA_ARGS] = words.count > 0;
  for (size_t i = 1; i < words.count && !plan->root.foreign; i++) {
    if (text_equal(words.items[i - 1], "--tmpfs") && *words.items[i] == '/') {
      add_at(plan, words.items[i], rule_from(plan, KEY_BWRAP_EXTRA_ARGS, RULE_GRANT, ACCESS_PRIVATE, "a --tmpfs"));
    }
  }
}

/* What a backend has to enforce although no path rule says so. */
static void rely_on_switches(struct plan *plan) {
  static const enum key_id limits[] = {KEY_LIMIT_MEMORY, KEY_LIMIT_PROCESSES, KEY_LIMIT_OPEN_FILES, KEY_LIMIT_CPUS,
                                       KEY_LIMIT_TMP_SIZE};
  static const enum key_id lists[] = {KEY_ENV_BLOCK, KEY_ENV_SET};
  plan->relies_on[KEY_RW_PATHS] = true;

  plan->relies_on[KEY_ALLOW_PRIVILEGED] = !plan->privileged;
  plan->relies_on[KEY_GUARD_SECRETS] = policy_flag(plan->policy, KEY_GUARD_SECRETS);
  plan->relies_on[KEY_PRIVATE_IPC] = policy_flag(plan->policy, KEY_PRIVATE_IPC);
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    plan->relies_on[limits[i]] = policy_number(plan->policy, limits[i]) > 0;
  }
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    plan->relies_on[lists[i]] = policy_value(plan->policy, lists[i])->count > 0;
  }
}

static void pass_on_warnings(struct plan *plan) {
  const struct policy *policy = plan->policy;
  list_each(warning, &plan->host->warnings) {
    plan_notice(plan, true, *warning);
  }
  list_each(warning, &policy->restored) {
    plan_notice(plan, true, *warning);
  }
}

const struct plan *plan_build(struct host *host, const struct policy *policy, struct failure *why) {
  struct plan *plan = start_plan(host, policy);
  if (plan->workspace->kind != NODE_DIRECTORY || walk_path(host, host->workspace).error) {
    fail(why, "the workspace %s is not a directory that can be entered; change to one that is", host->workspace);
    return NULL;
  }
  if (policy_uses_image(policy) && !plan->root.foreign) {
    fail(why, "this build cannot run an image; change policy.root and the backend");
    return NULL;
  }
  if (!add_network(plan, why) || !add_credentials(plan, why)) {
    return NULL;
  }
  rely_on_switches(plan);
  pass_on_warnings(plan);
  notice_overruled_variables(plan);
  find_worktree(plan);
  add_writable_paths(plan);
  add_home_guard(plan);
  if (!check_project_parents(plan, why) || !add_hidden_paths(plan, why) || !add_devices(plan, why)) {
    return NULL;
  }
  add_layout(plan);
  if (!add_read_only_paths(plan, why)) {
    return NULL;
  }
  add_secrets_guard(plan);
  hide_env_files(plan);
  add_sockets(plan);

  add_account_masks(plan);
  add_tmpfs_arguments(plan);
  add_caches(plan);

  add_git_layout(plan);
  if (!add_git_guard(plan, why)) {
    return NULL;
  }
  struct user_config *git_config = add_git_user_config(plan);
  add_editor_guard(plan);
  struct nodes startup_files = guard_sourced_files(plan);
  features_each(feature) {
    if ((*feature)->add_rules && !(*feature)->add_rules(plan, why)) {
      return NULL;
    }
  }
  add_tools(plan);
  add_tool_settings(plan);
  features_each(feature) {
    if ((*feature)->add_last_rules && !(*feature)->add_last_rules(plan, why)) {
      return NULL;
    }
  }
  mask_existing_sockets(plan);
  plan_add(plan, (struct rule){.node = plan->workspace, .kind = RULE_YIELD});
  keep_hidden_entries(plan);
  close_way_to_workspace(plan);
  guard_stranded_environments(plan);
  resolve_regions(plan);
  if (!check_workspace(plan, why)) {
    return NULL;
  }
  notice_unseen_programs(plan);
  add_account_files(plan);
  add_git_config_copies(git_config);
  add_seeded_files(plan);
  add_dotfile_copies(plan, &startup_files);
  add_worktree_stubs(plan);
  return plan;
}

const struct plan *plan_bare(const struct plan *model) {
  struct plan *plan = start_plan(model->host, model->policy);
  plan->network = !plan->root.foreign; /* a container's takes a helper program, which a launch may not need */
  resolve_regions(plan);
  return plan;
}
