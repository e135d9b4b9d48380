#include "rules/reveal.h"

#include "plan/environment.h"
#include "rules/rules.h"

#include <fnmatch.h>

static bool lies_in(const struct plan *plan, const char *directory, const struct node *node) {
  return directory && node_contains(walk_path(plan->host, directory).node, node);
}

/* Commands write to a copy of an overlay, unless a narrower entry opens the real thing. */
static bool is_listed_writable(const struct plan *plan, const struct node *node) {
  const struct overlay *overlay = plan_overlay_at(plan, node);
  bool narrower = false;
  list_each(root, &plan->writable) {
    narrower |= overlay && node_contains(*root, node) && !node_contains(*root, overlay->node);
  }
  return overlay ? narrower : plan_lists_writable(plan, node);
}

bool could_be_written(const struct plan *plan, const struct node *node) {
  struct host *host = plan->host;
  const struct node *tmp = walk_path(host, "/tmp").node;
  bool in_enclosed_home = node_contains(tmp, plan->home) && node_contains(plan->home, node);
  return is_listed_writable(plan, node) || (node_contains(tmp, node) && !in_enclosed_home) ||
         (node_contains(plan->workspace, node) && !node_contains(plan->workspace, plan->home)) ||
         lies_in(plan, host_own(host, BASE_CACHE, NULL), node) || lies_in(plan, host_own(host, BASE_STATE, NULL), node);
}

const struct node *written_link_in(const struct plan *plan, const struct walk *walk) {
  list_each(detour, &walk->detours) {
    if ((*detour)->kind == NODE_LINK && could_be_written(plan, *detour)) {
      return *detour;
    }
  }
  return NULL;
}

bool is_too_broad_to_reveal(const struct plan *plan, const struct node *node) {
  struct host *host = plan->host;
  if (node->kind != NODE_DIRECTORY) {
    return false;
  }
  struct strings shared = {0};
  strings_add(plan->arena, &shared, "/tmp", "/var/tmp", "/run", "/mnt", "/media", "/srv", "/home", plan->home->path);
  strings_add(plan->arena, &shared, host_account_home());
  strings_add(plan->arena, &shared, host_path_variable(host, "XDG_RUNTIME_DIR"));
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    strings_add(plan->arena, &shared, host_base(host, base));
  }
  bool broad = node != plan->workspace && node_contains(node, plan->workspace); /* it holds other projects */
  list_each(path, &shared) {
    broad = broad || node_contains(node, walk_path(host, *path).node);
  }
  for (const char *const *name = WORDS(".config", ".cache", ".local/share", ".local/state"); *name; name++) {
    broad = broad || node_contains(node, walk_from(host, plan->home, *name).node);
  }
  return broad;
}

static bool is_closed(const struct plan *plan, const struct node *node, bool with_reveals) {
  const struct rule *nearest = NULL;
  list_each(rule, &plan->rules) {
    if ((rule->kind == RULE_GRANT || (with_reveals && rule->kind == RULE_REVEAL)) &&
        (!nearest || rule->node->length >= nearest->node->length) && node_contains(rule->node, node)) {
      nearest = rule;
    }
  }
  return nearest && !access_reaches_host(nearest->access);
}

bool is_out_of_sight(const struct plan *plan, const struct node *node) {
  return is_closed(plan, node, true);
}

bool is_only_revealed(const struct plan *plan, const struct node *node) {
  return is_closed(plan, node, false) && !is_closed(plan, node, true);
}

static bool is_declined(const struct plan *plan, const struct node *node) {
  list_each(declined, &plan->declined) {
    if (node_contains(*declined, node)) {
      return is_out_of_sight(plan, node);
    }
  }
  return false;
}

void plan_reveal_node(struct plan *plan, const struct node *node, const char *reason) {
  if (is_out_of_sight(plan, node)) {
    struct rule rule =
        rule_from(plan, node_contains(plan->home, node) ? KEY_HOME : KEY_ROOT, RULE_REVEAL, ACCESS_READ, reason);
    rule.node = node;
    rule.derived = true;
    plan_add(plan, rule);
  }
}

void plan_reveal_links(struct plan *plan, const struct walk *walk, const char *reason) {
  list_each(detour, &walk->detours) {
    if ((*detour)->kind == NODE_LINK && !plan->root.foreign) {
      plan_reveal_node(plan, *detour, reason);
    }
  }
}

const struct node *plan_reveal(struct plan *plan, const char *path, const char *reason) {
  if (plan->root.foreign || !path || *path != '/') {
    return NULL;
  }
  struct walk walk = walk_path(plan->host, path);
  const struct node *node = walk.node;
  if (walk.error || (node->kind != NODE_FILE && node->kind != NODE_DIRECTORY) || lies_in(plan, "/dev", node) ||
      lies_in(plan, "/proc", node) || written_link_in(plan, &walk) || is_too_broad_to_reveal(plan, node) ||
      is_declined(plan, node)) {
    return NULL;
  }
  plan_reveal_node(plan, node, reason);
  plan_reveal_links(plan, &walk, reason);
  return node;
}

struct strings command_paths(struct plan *plan, const char *variable) {
  const char *value = host_variable(plan->host, variable);
  struct environment environment = {0};
  if (plan->host->module_environment.count > 0 || value_get(policy_value(plan->policy, KEY_ENV_SET), variable)) {
    (void)environment_build(plan, &environment, &(struct failure){0}); /* the launch reports a failure */
  }
  strings_extend(plan->arena, &environment.kept, environment.added.items);
  list_each(pair, &environment.kept) {
    const char *rest = text_after(*pair, variable);
    value = rest && *rest == '=' ? rest + 1 : value;
  }
  struct strings entries = value ? text_split(plan->arena, value, ':') : (struct strings){0}, paths = {0};
  list_each(entry, &entries) {
    bool on_windows = fnmatch("/mnt/[a-z]/*", *entry, 0) == 0 && text_equal(variable, "PATH") &&
                      host_variable(plan->host, "WSL_DISTRO_NAME");
    if (**entry == '/' && !on_windows) {
      strings_add_once(plan->arena, &paths, *entry);
    }
  }
  return paths;
}
