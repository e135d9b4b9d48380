/* The broad shape of what the sandbox sees: the root, home, /tmp and shared memory; and ro_paths within it. */
#include "rules/rules.h"

#include "host/conversation.h"
#include "host/names.h"
#include "host/repository.h"
#include "plan/explain.h"
#include "rules/broad_paths.h"
#include "rules/entries.h"

static const char *const system_directories[] = {"/usr",
                                                 "/bin",
                                                 "/sbin",
                                                 "/lib",
                                                 "/lib32",
                                                 "/lib64",
                                                 "/libx32",
                                                 "/etc",
                                                 "/opt",
                                                 "/app",
                                                 "/sys",
                                                 "/nix",
                                                 "/gnu",
                                                 "/run/current-system",
                                                 "/run/opengl-driver",
                                                 "/etc/resolv.conf",
                                                 "/etc/localtime"};

static void grant(struct plan *plan, const char *path, struct rule rule) {
  struct walk walk = walk_path(plan->host, path);
  if (!walk.error) {
    plan_grant(plan, rule, &walk);
  }
}

static void add_root(struct plan *plan) {
  if (policy_is(plan->policy, KEY_ROOT, "listed") && !plan->root.foreign) {
    grant(plan, "/", rule_from(plan, KEY_ROOT, RULE_GRANT, ACCESS_ABSENT, "not listed in ro_paths or rw_paths"));
    struct rule system = rule_from(plan, KEY_ROOT, RULE_GRANT, ACCESS_READ, "a system directory");
    system.derived = true;
    for (size_t i = 0; i < COUNT_OF(system_directories); i++) {
      grant(plan, system_directories[i], system);
    }
  }
}

/* Service accounts have such homes: bin's is /bin. */
static bool is_system_directory(struct host *host, const struct node *node) {
  for (size_t i = 0; i < COUNT_OF(system_directories); i++) {
    if (walk_path(host, system_directories[i]).node == node) {
      return true;
    }
  }
  return false;
}

static void add_home(struct plan *plan) {
  const struct policy *policy = plan->policy;
  struct rule rule = rule_from(plan, KEY_HOME, RULE_GRANT, ACCESS_ABSENT, "not listed in ro_paths or rw_paths");
  bool in_image = plan->root.foreign && policy_is(policy, KEY_HOME, "read") && !plan_lists_writable(plan, plan->home);
  if (policy_is(policy, KEY_HOME, "tmpwrite") || in_image) {
    rule.access = ACCESS_PRIVATE;
    rule.volume = plan->root.home_volume;
    rule.reason = rule.volume ? "the agent's home, in a volume" : "a throwaway home";
  } else if (policy_is(policy, KEY_HOME, "read") && policy_floor(policy, KEY_HOME) &&
             !policy_is(policy->floor, KEY_HOME, "write") &&
             (plan->root.foreign || policy_is(policy, KEY_ROOT, "read"))) {
    rule.access = ACCESS_READ; /* or rw_paths could say what home = "write" may not */
    rule.reason = "home as a whole";
  } else if (!policy_is(policy, KEY_HOME, "restricted")) {
    return;
  }
  const char *homes[] = {host_home(plan->host), plan->root.foreign ? NULL : host_account_home()};
  for (size_t i = 0; i < COUNT_OF(homes) && homes[i]; i++) {
    const struct node *home = walk_path(plan->host, homes[i]).node;
    if (home->parent && (i == 0 || (home->kind == NODE_DIRECTORY && !is_system_directory(plan->host, home)))) {
      grant(plan, homes[i], rule);
    }
  }
}

/* They hold each chat's private /tmp, jobs with the values of env.set, each sandbox's copies of git's config, and the
 * key that seals logins. */
static void hide_conversations(struct plan *plan, enum key_id key, bool create) {
  struct rule rule = rule_from(plan, key, RULE_HIDE, ACCESS_HIDDEN, "each chat's own files");
  struct walk walk = walk_path(plan->host, host_own(plan->host, BASE_STATE, "conversations"));
  rule.create = create || policy_flag(plan->policy, KEY_GUARD_SECRETS);
  if (!walk.error && (rule.create || walk.node->kind == NODE_DIRECTORY)) {
    plan_protect(plan, rule, &walk);
  }
}

static void add_tmp(struct plan *plan) {
  bool sized = plan->relies_on[KEY_LIMIT_TMP_SIZE];
  if (sized || policy_flag(plan->policy, KEY_PRIVATE_TMP)) {
    struct rule rule =
        rule_from(plan, sized ? KEY_LIMIT_TMP_SIZE : KEY_PRIVATE_TMP, RULE_GRANT, ACCESS_PRIVATE, "a /tmp of its own");
    rule.source = sized ? NULL : conversation_path(plan->host, "tmp");
    rule.size = policy_number(plan->policy, KEY_LIMIT_TMP_SIZE);
    grant(plan, "/tmp", rule);
    list_push(plan->arena, &plan->variables, "TMPDIR=/tmp");
    hide_conversations(plan, rule.key, rule.source || plan->credentials.count > 0);
  } else if (policy_flag(plan->policy, KEY_GUARD_SECRETS) || plan->credentials.count > 0) {
    hide_conversations(plan, KEY_GUARD_SECRETS, true);
  } else if (policy_value(plan->policy, KEY_HIDDEN_PATHS)->count > 0) {
    hide_conversations(plan, KEY_HIDDEN_PATHS, true);
  }
}

static void add_proxy_files(struct plan *plan) {
  struct rule rule = rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_READ, "the proxy's certificate");
  rule.create = true;
  if (plan->credentials.count > 0 && !plan->root.foreign) {
    grant(plan, host_own(plan->host, BASE_STATE, PROXY_FOLDER), rule);
    rule.kind = RULE_FIRM;
    grant(plan, host_own(plan->host, BASE_STATE, PROXY_FOLDER), rule);
  }
}

/* A lasting sandbox needs the directory from the start, to see what is saved there later. */
static void add_output(struct plan *plan) {
  const char *path = output_directory(plan->host);
  struct rule rule = rule_from(plan, KEY_ENABLED, RULE_GRANT, ACCESS_READ, "saved outputs");
  rule.create = plan->host->name;
  if (path) {
    grant(plan, path, rule);
    rule.kind = RULE_FIRM; /* or the guard on the state directory would decide there, and not create it */
    grant(plan, path, rule);
  }
}

void add_layout(struct plan *plan) {
  add_root(plan);
  add_home(plan);
  add_tmp(plan);
  close_enclosed_home(plan);
  add_output(plan);
  add_proxy_files(plan);
  if (!policy_flag(plan->policy, KEY_PRIVATE_IPC)) {
    grant(plan, "/dev/shm", rule_from(plan, KEY_PRIVATE_IPC, RULE_GRANT, ACCESS_WRITE, "the host's shared memory"));
  } else if (policy_floor(plan->policy, KEY_PRIVATE_IPC)) { /* or rw_paths could say what the switch may not */
    grant(plan, "/dev/shm", rule_from(plan, KEY_PRIVATE_IPC, RULE_FIRM, ACCESS_PRIVATE, "the host's shared memory"));
  }
}

/* The grant that decides a directory; or NULL if a rule hides it. */
static const struct rule *grant_around(const struct plan *plan, const struct node *node) {
  const struct rule *nearest = NULL;
  list_each(rule, &plan->rules) {
    if ((rule->kind == RULE_GRANT || rule->kind == RULE_HIDE) && node_contains(rule->node, node) &&
        (!nearest || node_contains(nearest->node, rule->node))) {
      nearest = nearest && nearest->node == rule->node && nearest->access > rule->access ? nearest : rule;
    }
  }
  return nearest && nearest->kind == RULE_GRANT ? nearest : NULL;
}

/* Tools make their own directories in these. */
static bool is_for_tools(const struct plan *plan, const struct node *node) {
  bool found = *node->name == '.';
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    found |= node_contains(node, walk_path(plan->host, host_base(plan->host, base)).node) &&
             !node_contains(node, plan->home);
  }
  return found;
}

void close_way_to_workspace(struct plan *plan) {
  const struct node *parent = (plan->worktree ? plan->worktree : plan->workspace)->parent, *top = NULL;
  const struct rule *around = parent && plan_lists_writable(plan, plan->workspace) ? grant_around(plan, parent) : NULL;
  if (!around || around->access != ACCESS_PRIVATE || rule_is_foreign_root(plan, around) ||
      rule_has(around, TRAIT_FIXTURE | TRAIT_ARGUMENT)) {
    return;
  }
  for (const struct node *node = parent; node != around->node; node = node->parent) {
    top = is_for_tools(plan, node) ? top : node;
  }
  if (top) {
    struct rule rule = rule_from(plan, around->key, RULE_GRANT, ACCESS_ABSENT, "beside the project, and not listed");
    rule.node = top;
    plan_add(plan, rule);
  }
}

static bool is_seeded(struct plan *plan, const struct node *node) {
  list_each(name, policy_value(plan->policy, KEY_HOME_SEEDED)) {
    if (walk_path(plan->host, seeded_path(plan, name->value->string)).node == node) {
      return policy_is(plan->policy, KEY_HOME, "tmpwrite") && node_contains(plan->home, node);
    }
  }
  return false;
}

static void add_ceilings(struct plan *plan, enum key_id key, const struct value *entries) {
  list_each(entry, entries) {
    struct strings spellings = entry_spellings(plan, entry->value->string);
    list_each(spelling, &spellings) {
      struct failure why;
      const char *path = plan_expand(plan->host, *spelling, &why);
      struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
      if (path) {
        plan_protect(plan,
                     (struct rule){NULL, RULE_FIRM, ACCESS_READ, key, item_origin(entry->value), entry->value->string},
                     &walk);
      } else if (key == KEY_DENIED_RW_PATHS) {
        plan_notice(
            plan, true,
            text_format(plan->arena, "%s: %s protects nothing: %s", schema_short_name(key), *spelling, why.message));
      }
    }
  }
}

/* An entry that cannot be followed, or that a command could have redirected, still protects; it shows nothing. */
static void add_read_only_entry(struct plan *plan, const struct value *entry) {
  struct failure why;
  const char *path = plan_expand(plan->host, entry->string, &why);
  if (!path) {
    plan_notice(plan, false, text_format(plan->arena, "%s is left out: %s", entry->string, why.message));
    return;
  }
  struct walk walk = walk_path(plan->host, path);
  struct rule rule = {NULL, RULE_GRANT, ACCESS_READ, KEY_RO_PATHS, item_origin(entry), entry->string};
  if (walk.error || replaceable_link_in(plan, &walk)) {
    rule.kind = RULE_GUARD;
    plan_protect(plan, rule, &walk);
  } else if (!is_seeded(plan, walk.node)) {
    plan_grant(plan, rule, &walk);
  }
}

/* Taken literally, a glob would protect nothing, and nobody would know. */
static bool check_no_globs(struct plan *plan, enum key_id key, struct failure *why) {
  list_each(entry, policy_value(plan->policy, key)) {
    const char *text = entry->value->string, *path = strpbrk(text, "*?") ? plan_expand(plan->host, text, why) : NULL;
    if (path && walk_path(plan->host, path).node->kind == NODE_MISSING) {
      return fail(why, "%s has %s (%s), but takes no globs; name each path, or a directory above them",
                  schema_short_name(key), text, item_origin(entry->value));
    }
  }
  return true;
}

bool add_read_only_paths(struct plan *plan, struct failure *why) {
  const struct value *floor = policy_floor(plan->policy, KEY_RO_PATHS);
  list_each(entry, policy_value(plan->policy, KEY_RO_PATHS)) {
    add_read_only_entry(plan, entry->value);
  }
  if (floor) {
    add_ceilings(plan, KEY_RO_PATHS, floor);
  }
  add_ceilings(plan, KEY_DENIED_RW_PATHS, policy_value(plan->policy, KEY_DENIED_RW_PATHS));
  return check_no_globs(plan, KEY_RO_PATHS, why) && check_no_globs(plan, KEY_DENIED_RW_PATHS, why);
}

/* To git, a tracked file that is out of sight has been deleted, and `git commit -a` would record that. */
static bool check_repository(struct plan *plan, struct failure *why) {
  const struct region *region = plan_region(plan, plan->workspace);
  while (region && access_reaches_host(region->access)) {
    region = region->outer;
  }
  struct repository found = region ? repository_around(plan->host, plan->workspace) : (struct repository){0};
  return !found.own || plan_region(plan, found.own)->access != ACCESS_WRITE ||
         access_reaches_host(plan_region(plan, found.worktree)->access) ||
         fail(why,
              "%s is writable while the rest of %s is out of sight, so git would commit those files as deleted; add %s "
              "to policy.ro_paths",
              found.own->path, found.worktree->path, found.worktree->path);
}

bool check_workspace(struct plan *plan, struct failure *why) {
  const struct region *region = plan_region(plan, plan->workspace);
  if (!access_reaches_host(region->access) && plan_lists_writable(plan, plan->workspace)) {
    plan_notice(
        plan, true,
        text_format(plan->arena, "the workspace %s is %s (%s), so no write there lasts; work in a directory beneath it",
                    plan->workspace->path, access_name(region->access), rule_describe(plan->arena, region->rule)));
  }
  return check_repository(plan, why);
}

bool check_project_parents(struct plan *plan, struct failure *why) {
  const struct setting *setting = &plan->policy->settings[KEY_PROJECT_PARENTS];
  struct places parents = places_of(plan, setting->value);
  struct strings allowed = {0};
  bool inside = false;
  list_each(parent, &parents) {
    if (floor_permits(plan, KEY_PROJECT_PARENTS, parent)) {
      inside |= node_contains(parent->walk.node, plan->workspace);
      list_push(plan->arena, &allowed, parent->walk.node->path);
    }
  }
  const char *where = allowed.count > 0   ? strings_join(plan->arena, &allowed, ", ")
                      : parents.count > 0 ? "nowhere, since the admin floor allows none of its entries"
                                          : "nowhere";
  return inside || fail(why, "the workspace %s is outside policy.project_parents (%s), which allows projects in: %s",
                        plan->workspace->path, setting->layer, where);
}
