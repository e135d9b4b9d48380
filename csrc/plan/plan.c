#include "rules/rules.h"

#include "feature/image/rules.h"
#include "feature/shims/rules.h"
#include "feature/stage/rules.h"
#include "host/conversation.h"
#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

void plan_add(struct plan *plan, struct rule rule) {
  list_push(plan->arena, &plan->rules, rule);
}

void plan_protect(struct plan *plan, struct rule rule, const struct walk *walk) {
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

void plan_notice(struct plan *plan, bool warning, const char *text) {
  list_push(plan->arena, &plan->notices, (struct notice){text, warning});
}

struct rule rule_from(const struct plan *plan, enum key_id key, enum rule_kind kind, enum access access,
                      const char *reason) {
  return (struct rule){
      .kind = kind, .access = access, .key = key, .layer = plan->policy->settings[key].layer, .reason = reason};
}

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
                        .image = policy_uses_image(policy) ? arena_new(host->arena, struct image) : NULL,
                        .network = true,
                        .privileged = policy_flag(policy, KEY_ALLOW_PRIVILEGED)};
  struct rule root = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_READ, "outside the writable paths");
  root.derived = true;
  add_at(plan, "/",
         plan->image ? rule_from(plan, KEY_ROOT, RULE_GRANT, ACCESS_PRIVATE, "the container's image") : root);
  add_at(plan, "/dev", rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_PRIVATE, "the sandbox's own devices"));
  add_at(plan, "/proc", rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_READ, "the sandbox's own view of processes"));
  add_at(plan, "/proc", rule_from(plan, KEY_ENABLED, RULE_FIRM, ACCESS_READ, "the sandbox's own view of processes"));
  if (!plan->image) {
    add_at(plan, host->enter, rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, "the sandbox's helper"));
  }
  return plan;
}

/* Where bwrap is told to mount a tmpfs, writes do not reach the host, and the Plan has to know. */
static void add_tmpfs_arguments(struct plan *plan) {
  struct strings words = value_to_strings(plan->arena, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS));
  plan->relies_on[KEY_BWRAP_EXTRA_ARGS] = words.count > 0;
  for (size_t i = 1; i < words.count && !plan->image; i++) {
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
  plan->relies_on[KEY_PODMAN_EXTRA_ARGS] = plan->image && policy_value(plan->policy, KEY_PODMAN_EXTRA_ARGS)->count > 0;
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

bool plan_needs_supervisor(const struct plan *plan) {
  static const enum key_id keys[] = {KEY_STAGED,          KEY_HIDDEN_PATHS, KEY_HOME_SEEDED,
                                     KEY_ENV_BLOCK,       KEY_ENV_SET,      KEY_LIMIT_MEMORY,
                                     KEY_LIMIT_PROCESSES, KEY_LIMIT_CPUS,   KEY_SLURM_ENABLED};
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    if (plan->relies_on[keys[i]]) {
      return true;
    }
  }
  return plan->net.bridged || policy_value(plan->policy, KEY_MODULES)->count > 0;
}

struct plan *plan_build(struct host *host, const struct policy *policy, struct failure *why) {
  struct plan *plan = start_plan(host, policy);
  if (plan->workspace->kind != NODE_DIRECTORY || walk_path(host, host->workspace).error) {
    fail(why, "the workspace %s is not a directory that can be entered; change to one that is", host->workspace);
    return NULL;
  }
  if (!add_network(plan, why)) {
    return NULL;
  }
  rely_on_switches(plan);
  pass_on_warnings(plan);
  notice_overruled_variables(plan);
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
  add_sockets(plan);
  add_slurm(plan);
  add_account_masks(plan);
  add_tmpfs_arguments(plan);
  add_caches(plan);
  add_agent_rules(plan);
  add_container_rules(plan);
  if (!add_git_rules(plan, why)) {
    return NULL;
  }
  add_editor_guard(plan);
  add_commands(plan);
  if (!add_stage_rules(plan, why)) {
    return NULL;
  }
  plan_add(plan, (struct rule){.node = plan->workspace, .kind = RULE_YIELD});
  keep_hidden_entries(plan);
  resolve_regions(plan);
  if (!check_workspace(plan, why)) {
    return NULL;
  }
  add_account_files(plan);
  add_seeded_files(plan);
  add_npm_settings(plan);
  return plan;
}

struct plan *plan_bare(const struct plan *model) {
  struct plan *plan = start_plan(model->host, model->policy);
  plan->network = !plan->image; /* a container's takes a helper program, which a launch may not need */
  resolve_regions(plan);
  return plan;
}

bool plan_prepare(struct plan *plan, bool trusted, struct failure *why) {
  list_each(region, &plan->regions) {
    if (region->boundary && region->rule->source && !conversation_create(plan->host, region->rule->source, why)) {
      return false;
    }
    if (region->boundary && region->outer && region->outer->rule->source) {
      conversation_clear_way(plan->arena, region->outer->rule->source,
                             region->node->path + strlen(region->outer->node->path));
    }
    if (!region->boundary || !region->missing || !region->outer ||
        (!trusted && (region->access == ACCESS_WRITE || region->outer->missing))) {
      continue;
    }
    region->missing = !directory_create(region->node->path, 0700);
    /* What we cannot create in a writable place, the command might, after a chmod. */
    if (region->missing && region->access != ACCESS_WRITE && region->outer->access == ACCESS_WRITE &&
        !region->outer->missing && errno != EROFS) {
      return fail_errno(why, "cannot create %s in order to protect it", region->node->path);
    }
  }
  return true;
}

static int compare_to_region(const void *node, const void *region) {
  return node_compare(node, ((const struct region *)region)->node);
}

const struct region *plan_region(const struct plan *plan, const struct node *node) {
  for (; node->parent; node = node->parent) {
    const struct region *region =
        bsearch(node, plan->regions.items, plan->regions.count, sizeof *region, compare_to_region);
    if (region) {
      return region;
    }
  }
  return &plan->regions.items[0];
}

/* Inside, a walk stops at a link that cannot be seen, or a directory that cannot be made or entered. */
static bool stops_walk(const struct node *detour, enum access access) {
  return detour->kind == NODE_MISSING ? access != ACCESS_WRITE : !access_reaches_host(access);
}

struct verdict plan_judge(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  const struct node *node = walk.node;
  list_each(detour, &walk.detours) {
    if (stops_walk(*detour, plan_region(plan, *detour)->access)) {
      node = *detour;
      break;
    }
  }
  const struct region *region = plan_region(plan, node);
  return (struct verdict){node->path, region->access, region->rule, node == walk.node ? walk.error : 0,
                          region_is_staged(plan, region)};
}
