/* policy.signing and policy.ssh_hosts. The keys and the agent stay out of reach; what is shown is the way to a filter.
 */
#include "feature/signing/rules.h"

#include "base/path.h"
#include "feature/signing/gnupg.h"
#include "feature/signing/keys.h"
#include "plan/environment.h"
#include "plan/feature.h"
#include "plan/sockets.h"
#include "policy/ssh_hosts.h"
#include "rules/entries.h"
#include "rules/git_user_config.h"
#include "rules/rules.h"

static const char agent_variable[] = "SSH_AUTH_SOCK";

const char *signing_directory(const struct plan *plan) {
  return host_own(plan->host, BASE_STATE, "signing");
}

const struct node *user_agent(const struct plan *plan) {
  const char *path = host_path_variable(plan->host, agent_variable);
  struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
  return path && !walk.error && walk.node->kind == NODE_SOCKET ? walk.node : NULL;
}

/* The user has let commands have all of it. */
static bool agent_is_open(const struct plan *plan) {
  const struct node *agent = environment_blocks(plan->policy, agent_variable) ? NULL : user_agent(plan);
  return agent && (!plan->limits_sockets || plan_lists_socket(plan, agent->path));
}

/* A repository's config counts here, so that a commit there at least fails with the reason. */
static bool git_signs_unasked(const struct plan *plan) {
  bool signs = false;
  list_each(each, &plan->signing_settings) {
    signs |= git_turns_signing_on(&each->setting);
  }
  return signs;
}

static bool names_key(const struct plan *plan) {
  return user_sets(plan, "user.signingkey", NULL) || user_sets(plan, "gpg.ssh.defaultkeycommand", NULL);
}

static bool can_serve(const struct plan *plan) {
  return policy_flag(plan->policy, KEY_ENABLED) && !plan->root.foreign;
}

bool plan_signs(const struct plan *plan) {
  return can_serve(plan) && policy_flag(plan->policy, KEY_SIGNING) && (git_signs_unasked(plan) || names_key(plan));
}

bool plan_grants_ssh(const struct plan *plan) {
  return policy_value(plan->policy, KEY_SSH_HOSTS)->count > 0;
}

/* An agent cannot be given a variable later, so one that may push has the filter from the start, for a grant to come.
 */
bool plan_filters_agent(const struct plan *plan) {
  bool wanted = plan_grants_ssh(plan) || (plan->host->agent && !policy_denies_pushing(plan->policy)) ||
                (plan_signs(plan) && names_key(plan) && user_sets(plan, "gpg.format", "ssh"));
  return wanted && can_serve(plan) && user_agent(plan) && !agent_is_open(plan);
}

/* Why commits that git would sign are made without a signature, or NULL. */
static const char *unsigned_cause(const struct plan *plan) {
  if (!git_signs_unasked(plan) || plan_signs(plan) || !policy_flag(plan->policy, KEY_ENABLED) || agent_is_open(plan)) {
    return NULL;
  }
  return policy_flag(plan->policy, KEY_SIGNING) ? "a container cannot reach your keys" : "policy.signing is false";
}

static void open_directory(struct plan *plan) {
  static const char reason[] = "the way to sign and to log in over ssh";
  enum key_id key = plan_grants_ssh(plan) ? KEY_SSH_HOSTS : KEY_SIGNING;
  struct walk walk = walk_path(plan->host, signing_directory(plan));
  struct rule guard = rule_from(plan, key, RULE_FIRM, ACCESS_READ, reason);
  guard.create = true;
  plan_grant(plan, rule_from(plan, key, RULE_GRANT, ACCESS_READ, reason), &walk);
  plan_protect(plan, guard, &walk);
  if (plan->limits_sockets) {
    list_push(plan->arena, &plan->sockets, walk.node->path);
  }
}

/* ssh needs these to find a host, to know it, and to choose among the agent's keys. */
static void show_ssh_files(struct plan *plan) {
  const struct node *store = walk_from(plan->host, plan->home, ".ssh").node;
  struct directory entries = {0};
  if (store->kind != NODE_DIRECTORY || !node_list(plan->host, store, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    if (text_fits_any(entry->name, WORDS("known_hosts", "known_hosts2", "config", "*.pub"), 0)) {
      struct walk walk = walk_from(plan->host, store, entry->name);
      show_beside_keys(plan, &walk, "a file that ssh needs for policy.ssh_hosts");
    }
  }
}

static bool add_rules(struct plan *plan, struct failure *why) {
  const char *cause = unsigned_cause(plan);
  (void)why;
  if (plan_signs(plan) || plan_filters_agent(plan)) {
    open_directory(plan);
  }
  if (plan_signs(plan) && !user_sets(plan, "gpg.format", "ssh")) {
    add_gnupg_rules(plan);
  }
  plan->shims.may_spare_git = plan->host->agent && plan_filters_agent(plan) && !policy_denies_pushing(plan->policy);
  if (plan_grants_ssh(plan) && can_serve(plan)) {
    show_ssh_files(plan);
  }
  if (plan_grants_ssh(plan) && policy_flag(plan->policy, KEY_ENABLED) && !plan_filters_agent(plan) &&
      !agent_is_open(plan)) {
    plan_notice(plan, true,
                plan->root.foreign ? "policy.ssh_hosts has no effect in a container; push from outside"
                                   : "policy.ssh_hosts needs an ssh agent, and $SSH_AUTH_SOCK names none; start one, "
                                     "and add your key with ssh-add");
  }
  if (cause) {
    list_push(plan->arena, &plan->extensions,
              (struct extension){"GIT_CONFIG_PARAMETERS", "",
                                 " 'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false'"});
    plan_notice(plan, policy_flag(plan->policy, KEY_SIGNING),
                text_format(plan->arena,
                            "commits are not signed, since %s; sign them outside with git rebase --force-rebase BASE",
                            cause));
  }
  return true;
}

/* A lasting sandbox follows its callers to a new agent. */
static void list_inputs(const struct plan *plan, struct strings *paths) {
  const struct node *agent = plan_signs(plan) || plan_filters_agent(plan) ? user_agent(plan) : NULL;
  strings_add(plan->arena, paths, agent ? agent->path : NULL);
}

static const char *protection(const struct plan *plan) {
  return plan_signs(plan) ? "Git can have commits and tags signed with your key, which stays outside." : NULL;
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  struct arena *arena = plan->arena;
  struct strings hosts = value_to_strings(arena, policy_value(plan->policy, KEY_SSH_HOSTS));
  const char *cause = unsigned_cause(plan);
  value_set_boolean(arena, status, "signing", plan_signs(plan));
  strings_add(arena, risks, cause ? text_format(arena, "Commits are not signed: %s.", cause) : NULL);
  if (hosts.count > 0 && plan_filters_agent(plan)) {
    list_push(arena, risks,
              text_format(arena, "A command can log in as you over ssh at %s.", strings_join(arena, &hosts, ", ")));
  }
}

const struct feature signing_feature = {
    .add_rules = add_rules, .list_inputs = list_inputs, .protection = protection, .describe = describe};
