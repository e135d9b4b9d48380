#include "feature/signing/gnupg.h"

#include "base/path.h"
#include "rules/git_user_config.h"
#include "rules/reveal.h"
#include "rules/rules.h"

static struct walk find_home(const struct plan *plan) {
  const char *named = host_path_variable(plan->host, "GNUPGHOME");
  return walk_path(plan->host, named ? named : path_join(plan->arena, host_home(plan->host), ".gnupg"));
}

static bool is_open(const struct plan *plan, const struct walk *walk) {
  return could_be_written(plan, walk->node) || written_link_in(plan, walk);
}

/* gpg also reads gpg.conf-VERSION. */
static struct strings settings_in(const struct plan *plan, const struct node *home) {
  struct directory entries = {0};
  struct strings names = {0};
  if (home->kind == NODE_DIRECTORY && node_list(plan->host, home, &entries)) {
    list_each(entry, &entries) {
      strings_add(plan->arena, &names, strstr(entry->name, ".conf") ? entry->name : NULL);
    }
  }
  return names;
}

void add_gnupg_rules(struct plan *plan) {
  struct walk home = find_home(plan);
  if (is_open(plan, &home)) {
    return;
  }
  struct strings names = settings_in(plan, home.node);
  list_each(name, &names) {
    struct walk walk = walk_from(plan->host, home.node, *name);
    if (is_open(plan, &walk) && policy_flag(plan->policy, KEY_GUARD_GIT)) {
      plan_protect(plan,
                   rule_from(plan, KEY_GUARD_GIT, RULE_GUARD, ACCESS_READ, "GnuPG's settings, which signing obeys"),
                   &walk);
    }
  }
  words_each(name, WORDS("pubring.kbx", "pubring.gpg", "trustdb.gpg")) {
    struct rule rule = rule_from(plan, KEY_ENABLED, RULE_SHOW, ACCESS_READ, "GnuPG's public keys");
    rule.node = walk_child(plan->host, home.node, *name);
    rule.traits |= TRAIT_DISPENSABLE;
    if (rule.node->kind == NODE_FILE && !is_hidden_by_choice(plan, rule.node)) {
      plan_add(plan, rule);
    }
  }
}

const char *gnupg_open_path(const struct plan *plan, bool guards_hold) {
  struct walk home = find_home(plan);
  if (is_open(plan, &home)) {
    return home.node->path;
  }
  struct strings names = settings_in(plan, home.node);
  list_each(name, &names) {
    struct walk walk = walk_from(plan->host, home.node, *name);
    bool guarded = guards_hold && walk.node->kind == NODE_FILE && !written_link_in(plan, &walk) &&
                   plan_region(plan, walk.node)->access != ACCESS_WRITE;
    if (is_open(plan, &walk) && !guarded) {
      return walk.node->path;
    }
  }
  return NULL;
}
