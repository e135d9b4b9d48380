/* The secrets guard's files: credential stores are hidden. Its variables are environment.c's. */
#include "rules/rules.h"

#include "base/path.h"
#include "policy/floor.h"
#include "policy/secrets.h"
#include "rules/entries.h"

#include <dirent.h>
#include <unistd.h>

/* Beneath a Windows home, besides the names that it shares with a Unix one. */
static const char *const windows_stores[] = {"_netrc",
                                             ".npmrc",
                                             ".pypirc",
                                             ".yarnrc.yml",
                                             ".m2/settings.xml",
                                             ".gradle/gradle.properties",
                                             "AppData/Roaming/gnupg",
                                             "AppData/Roaming/gcloud",
                                             "AppData/Roaming/GitHub CLI",
                                             "AppData/Roaming/Mozilla",
                                             "AppData/Roaming/Thunderbird",
                                             "AppData/Roaming/Microsoft/Credentials",
                                             "AppData/Roaming/Microsoft/Protect",
                                             "AppData/Local/Microsoft/Credentials",
                                             "AppData/Local/Microsoft/Edge/User Data",
                                             "AppData/Local/Google/Chrome/User Data",
                                             "AppData/Local/BraveSoftware",
                                             NULL};

static struct rule hiding(const struct plan *plan) {
  struct rule rule = rule_from(plan, KEY_GUARD_SECRETS, RULE_HIDE, ACCESS_HIDDEN, "stored credentials");
  rule.floor = floor_demands(plan->policy, KEY_GUARD_SECRETS);
  return rule;
}

/* A workspace or a chat that happens to lie there is no such choice, nor is a profile's list. */
bool is_granted(const struct plan *plan, const struct node *node) {
  list_each(rule, &plan->rules) {
    bool listed = rule->kind == RULE_GRANT && rule_has(rule, TRAIT_WRITABLE | TRAIT_READABLE);
    if (listed && rule->node == node && !rule->derived && !text_after(rule->reason, "urn:") &&
        !(rule->layer && text_after(rule->layer, "profile "))) {
      return !floor_demands(plan->policy, KEY_GUARD_SECRETS);
    }
  }
  return false;
}

bool is_in_project(const struct plan *plan, const struct node *node) {
  return node_contains(plan->workspace, node) && !node_contains(plan->workspace, plan->home);
}

/* A key is often a link to another disk. What a dotfile manager keeps in the workspace is the project's. */
static void hide_link_targets(struct plan *plan, const struct node *store) {
  struct directory entries = {0};
  if (store->kind != NODE_DIRECTORY || !node_list(plan->host, store, &entries)) {
    return;
  }
  list_each(entry, &entries) {
    struct walk walk = entry->type == DT_LNK || entry->type == DT_UNKNOWN ? walk_from(plan->host, store, entry->name)
                                                                          : (struct walk){.node = store};
    if (!walk.error && walk.node->kind == NODE_FILE && !node_contains(store, walk.node) &&
        !is_in_project(plan, walk.node) && node_stat(walk.node)->owner == geteuid() &&
        !(walk.node->mode & (S_IXUSR | S_IROTH)) && !is_granted(plan, walk.node)) {
      plan_protect(plan, hiding(plan), &walk);
    }
  }
}

static void hide(struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  const struct node *node = walk.node;
  /* Somebody else's closed directory hides its contents by itself, and a variable may name anything at all. */
  bool absent = walk.error ? node_stat(node)->owner != geteuid() : node->kind == NODE_MISSING;
  if (absent && !walk.error && !is_granted(plan, node)) {
    struct rule *rule = arena_new(plan->arena, struct rule);
    *rule = hiding(plan);
    list_push(plan->arena, &plan->absent_secrets, (struct watch){node, rule});
  }
  if (absent || node->kind == NODE_SPECIAL || node_contains(node, plan->home) || is_granted(plan, node)) {
    return;
  }
  plan_protect(plan, hiding(plan), &walk);
  if (!walk.error) {
    hide_link_targets(plan, node);
  }
}

/* WSL puts directories of the Windows home on PATH. Where that is switched off, every account's is tried. */
static struct strings windows_homes(struct plan *plan) {
  struct host *host = plan->host;
  struct strings homes = {0};
  if (!host_variable(host, "WSL_DISTRO_NAME") && !host_variable(host, "WSL_INTEROP") &&
      walk_path(host, "/run/WSL").node->kind == NODE_MISSING) {
    return homes;
  }
  const char *path = host_variable(host, "PATH");
  struct strings directories = text_split(plan->arena, path ? path : "", ':');
  strings_add(plan->arena, &homes, host_path_variable(host, "USERPROFILE"));
  list_each(directory, &directories) {
    const char *end = **directory == '/' ? strstr(*directory, "/AppData/") : NULL;
    if (end) {
      strings_add_once(plan->arena, &homes, text_slice(plan->arena, *directory, (size_t)(end - *directory)));
    }
  }
  const struct node *users = homes.count == 0 ? walk_path(host, "/mnt/c/Users").node : NULL;
  struct directory entries = {0};
  if (users && node_list(host, users, &entries)) {
    list_each(entry, &entries) {
      strings_add(plan->arena, &homes, entry->type == DT_REG ? NULL : path_join(plan->arena, users->path, entry->name));
    }
  }
  return homes;
}

static void hide_windows_stores(struct plan *plan, const char *home) {
  for (const char *const *store = credential_stores; *store; store++) {
    if (text_after(*store, "~/")) {
      hide(plan, path_join(plan->arena, home, *store + 2));
    }
  }
  for (const char *const *store = windows_stores; *store; store++) {
    hide(plan, path_join(plan->arena, home, *store));
  }
}

void add_secrets_guard(struct plan *plan) {
  if (!policy_flag(plan->policy, KEY_GUARD_SECRETS)) {
    return;
  }
  const struct value *hidden = policy_value(plan->policy, KEY_HIDDEN_PATHS);
  bool demanded = floor_demands(plan->policy, KEY_GUARD_SECRETS);
  for (const char *const *store = credential_stores; *store; store++) {
    if (!demanded && value_contains(hidden, &(struct value){.type = VALUE_STRING, .string = *store})) {
      continue; /* a profile hides it, as a hard rule */
    }
    struct strings spellings = entry_spellings(plan, *store);
    list_each(spelling, &spellings) {
      const char *path = plan_expand(plan->host, *spelling, &(struct failure){0});
      if (path) {
        hide(plan, path);
      }
    }
  }
  const char *clusters = host_variable(plan->host, "KUBECONFIG"); /* may be a list */
  struct strings files = text_split(plan->arena, clusters && strchr(clusters, ':') ? clusters : "", ':');
  list_each(file, &files) {
    if (**file == '/') {
      hide(plan, *file);
    }
  }
  struct strings homes = windows_homes(plan);
  list_each(home, &homes) {
    hide_windows_stores(plan, *home);
  }
}
