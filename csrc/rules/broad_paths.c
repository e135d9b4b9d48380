#include "rules/broad_paths.h"

#include "rules/rules.h"

static bool follows_directory(const char *entry) {
  return !strchr("/~$", *entry);
}

/* Whether the text itself says which directory is meant. */
static bool is_spelled_out(const struct place *place) {
  const char *entry = place->entry->string;
  return !item_is_builtin(place->entry) && (*entry == '/' || *entry == '~' || text_equal(entry, "$HOME") ||
                                            text_after(entry, "$HOME/") || text_after(entry, "${HOME}"));
}

static struct nodes homes_of(const struct plan *plan) {
  struct nodes homes = {0};
  const char *paths[] = {host_home(plan->host), host_account_home()};
  for (size_t i = 0; i < COUNT_OF(paths) && paths[i]; i++) {
    const struct node *home = walk_path(plan->host, paths[i]).node;
    if (home->kind == NODE_DIRECTORY) {
      list_push(plan->arena, &homes, home);
    }
  }
  return homes;
}

/* Nearly everything in these runs at some login or prompt, so no list of names could guard them. */
static bool holds_user_setup(const struct plan *plan, const struct node *node) {
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    if (node == walk_path(plan->host, host_base(plan->host, base)).node) {
      return true;
    }
  }
  return node == walk_from(plan->host, plan->home, ".local").node ||
         node == walk_from(plan->host, plan->home, ".config").node;
}

static bool is_shared_temporary(const struct plan *plan, const struct node *node) {
  return node == walk_path(plan->host, "/tmp").node || node == walk_path(plan->host, "/var/tmp").node;
}

static const char *too_broad_because(const struct plan *plan, const struct nodes *homes, const struct place *place) {
  const struct node *node = place->walk.node;
  if (is_spelled_out(place) || is_shared_temporary(plan, node)) {
    return NULL;
  }
  list_each(home, homes) {
    if (node_contains(node, *home)) {
      return node == *home ? "is your home directory" : "holds your home directory";
    }
  }
  return follows_directory(place->entry->string) && holds_user_setup(plan, node) ? "holds what your programs run"
                                                                                 : NULL;
}

static bool is_opened_by_name(struct plan *plan, const struct places *places, const struct node *node) {
  list_each(place, places) {
    if (is_spelled_out(place) && node_contains(place->walk.node, node) &&
        !is_shared_temporary(plan, place->walk.node)) {
      return true;
    }
  }
  return policy_is(plan->policy, KEY_HOME, "write") && node_contains(plan->home, node);
}

static void warn(struct plan *plan, const struct place *place, const char *because) {
  const char *entry = place->entry->string, *path = place->walk.node->path;
  const char *subject = entry, *cure = "Point the variable at a directory of its own";
  if (text_after(entry, "urn:flemma:buffer") && place->walk.node != plan->workspace) {
    subject = "the chat file's directory";
    cure = "Move the file into a project";
  } else if (follows_directory(entry)) {
    subject = place->walk.node == plan->workspace ? "the workspace" : entry;
    cure = "Change to a project's directory";
  }
  const char *text = text_format(plan->arena,
                                 "%s, %s, %s, so it is not made writable. %s, or if you mean it, add %s to "
                                 "policy.rw_paths by name",
                                 subject, path, because, cure, path);
  list_each(notice, &plan->notices) {
    if (text_equal(notice->text, text)) {
      return;
    }
  }
  plan_notice(plan, true, text);
}

struct places intended_places(struct plan *plan, const struct places *places) {
  struct nodes homes = homes_of(plan);
  struct places kept = {0};
  list_each(place, places) {
    const char *because = too_broad_because(plan, &homes, place);
    if (!because) {
      list_push(plan->arena, &kept, *place);
    } else if (!is_opened_by_name(plan, places, place->walk.node)) {
      warn(plan, place, because);
      if (strstr(place->entry->string, "TMPDIR")) {
        list_push(plan->arena, &plan->variables, "TMPDIR=/tmp");
      }
    }
  }
  return kept;
}

bool is_too_broad(const struct plan *plan, const struct walk *directory) {
  struct nodes homes = homes_of(plan);
  return too_broad_because(plan, &homes, &(struct place){value_string(plan->arena, "."), *directory}) != NULL;
}

bool is_kept_from(const struct plan *plan, const struct node *root, const struct node *node) {
  return root != plan->home && node_contains(root, plan->home) && node_contains(plan->home, node) &&
         plan->home->kind == NODE_DIRECTORY && is_shared_temporary(plan, root);
}

void close_enclosed_home(struct plan *plan) {
  bool enclosed = false, out_of_sight = false;
  list_each(root, &plan->writable) {
    enclosed |= is_kept_from(plan, *root, plan->home);
  }
  list_each(rule, &plan->rules) { /* a grant would bring it back */
    out_of_sight |= enclosed && (rule->kind == RULE_HIDE || rule->kind == RULE_GRANT) && rule->node->parent &&
                    !access_reaches_host(rule->access) && node_contains(rule->node, plan->home);
  }
  if (enclosed && !out_of_sight && !plan_lists_writable(plan, plan->home)) {
    struct rule rule = rule_from(plan, KEY_HOME, RULE_GRANT, ACCESS_READ, "home as a whole");
    rule.node = plan->home;
    plan_add(plan, rule);
  }
}
