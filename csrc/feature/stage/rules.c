#include "feature/stage/rules.h"

#include "base/digest.h"
#include "base/path.h"
#include "host/repository.h"
#include "plan/feature.h"
#include "rules/rules.h"

static struct walk walk_to_stages(const struct plan *plan) {
  return walk_path(plan->host, host_own(plan->host, BASE_STATE, "stages"));
}

const char *stage_directory(const struct plan *plan) {
  return plan->stage
             ? plan->stage
             : path_join(plan->arena, walk_to_stages(plan).node->path, digest(plan->arena, plan->workspace->path, 32));
}

static void protect_stages(struct plan *plan, enum key_id key, enum access access, bool create) {
  struct rule rule = rule_from(plan, key, RULE_FIRM, access, "staged changes and their journals");
  struct walk walk = walk_to_stages(plan);
  rule.create = create;
  if (create || walk.node->kind != NODE_MISSING) {
    plan_protect(plan, rule, &walk);
  }
}

/* A commit there would move the real branch, while the files that it holds are only staged. */
static void close_outer_repository(struct plan *plan) {
  const struct node *common = repository_around(plan->host, plan->workspace).common;
  if (!common || node_contains(plan->workspace, common)) {
    return;
  }
  list_each(root, &plan->writable) {
    if (*root == common) {
      return;
    }
  }
  struct rule closed = rule_from(plan, KEY_STAGED, RULE_FIRM, ACCESS_READ, "a git directory outside the stage");
  closed.node = common;
  list_each(rule, &plan->rules) {
    rule->access = rule->derived && rule->node == common ? ACCESS_READ : rule->access;
  }
  if (!node_contains(common, plan->workspace)) {
    plan_add(plan, closed);
  }
  plan_notice(plan, false,
              text_format(plan->arena,
                          "%s cannot be staged, so it is read-only and git cannot commit; to have it written "
                          "directly, add it to rw_paths",
                          common->path));
}

/* bwrap's extra arguments come after ours, and could bring the real thing back into reach. */
static bool check_extra_arguments(struct plan *plan, const struct node *stages, struct failure *why) {
  struct strings words = value_to_strings(plan->arena, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS));
  for (size_t i = 1; i < words.count; i++) {
    if (text_index(WORDS("--bind", "--bind-try", "--dev-bind", "--dev-bind-try"), words.items[i - 1]) < 0) {
      continue;
    }
    const struct node *bound = walk_path(plan->host, words.items[i]).node, *kept[] = {plan->workspace, stages};
    for (size_t k = 0; k < COUNT_OF(kept); k++) {
      if (node_contains(bound, kept[k]) || node_contains(kept[k], bound)) {
        return fail(why, "%s binds %s writable, which would get round policy.staged; remove one of them",
                    schema[KEY_BWRAP_EXTRA_ARGS].name, bound->path);
      }
    }
  }
  return true;
}

static bool add_rules(struct plan *plan, struct failure *why) {
  if (!policy_flag(plan->policy, KEY_STAGED)) {
    /* Other runs leave stages behind. The editor guard covers them, as part of our state directory. */
    if (!policy_flag(plan->policy, KEY_GUARD_EDITOR)) {
      protect_stages(plan, KEY_GUARD_EDITOR, ACCESS_READ, true);
    }
    if (policy_value(plan->policy, KEY_HIDDEN_PATHS)->count > 0) { /* a stage may hold a copy of what is hidden */
      protect_stages(plan, KEY_HIDDEN_PATHS, ACCESS_HIDDEN, false);
    } else if (plan->env_files.hides) {
      protect_stages(plan, KEY_GUARD_SECRETS, ACCESS_HIDDEN, false);
    }
    return true;
  }
  const struct node *stages = walk_to_stages(plan).node;
  if (node_contains(plan->workspace, stages) || node_contains(stages, plan->workspace)) {
    return fail(why,
                "policy.staged cannot be used in %s, because the stage would be kept there too (%s); change to a "
                "project's directory, or move $XDG_STATE_HOME",
                plan->workspace->path, stages->path);
  }
  plan->stage = stage_directory(plan);
  plan->relies_on[KEY_STAGED] = true;
  protect_stages(plan, KEY_STAGED, ACCESS_HIDDEN, true);
  close_outer_repository(plan);
  /* Or every `git status` would rewrite the index, and leave a change to .git to review. */
  list_push(plan->arena, &plan->variables, "GIT_OPTIONAL_LOCKS=0");
  return check_extra_arguments(plan, stages, why);
}

static const char *protection(const struct plan *plan) {
  return plan->stage ? text_format(plan->arena, "Writes to %s wait for your review.",
                                   path_shorten(plan->arena, plan->home->path, plan->workspace->path))
                     : NULL;
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  (void)risks;
  value_set_string(plan->arena, status, "stage", stage_directory(plan));
}

const struct feature stage_feature = {.add_rules = add_rules, .protection = protection, .describe = describe};
