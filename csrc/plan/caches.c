/* Package managers keep their caches beside programs and config (~/.cargo, ~/go, ~/.npm), which must stay
 * read-only. Each project gets caches of its own instead. */
#include "plan/rules.h"

#include "base/digest.h"
#include "base/path.h"

static const struct cache {
  const char *variable, *name;
  const char *usual; /* beneath home */
} caches[] = {
    {"npm_config_cache", "npm", ".npm"},
    {"CARGO_HOME", "cargo", ".cargo"},
    {"GOPATH", "go", "go"},
    {"BUN_INSTALL_CACHE_DIR", "bun", ".bun/install/cache"},
    {"XDG_CACHE_HOME", "cache", ".cache"},
};

static const char *const cargo_settings[] = {"config.toml", "credentials.toml"};

static void link_cargo_settings(struct plan *plan, const struct node *usual, const char *own) {
  for (size_t i = 0; i < COUNT_OF(cargo_settings); i++) {
    const struct node *file = walk_child(plan->host, usual, cargo_settings[i]);
    /* Cargo finds a .cargo/config.toml above the project by itself, and would read it twice. */
    bool found_anyway = i == 0 && text_equal(usual->name, ".cargo") && node_contains(usual->parent, plan->workspace);
    if (file->kind != NODE_MISSING && !found_anyway) {
      list_push(plan->arena, &plan->links, (struct link){path_join(plan->arena, own, file->name), file->path});
    }
  }
}

static void redirect(struct plan *plan, const struct cache *cache, const struct node *root) {
  struct host *host = plan->host;
  const char *chosen = host_path_variable(host, cache->variable),
             *own = path_join(plan->arena, root->path, cache->name);
  bool may_be_listed = chosen || text_equal(cache->name, "cache");
  if (may_be_listed && plan_lists_writable(plan, walk_from(host, plan->home, chosen ? chosen : cache->usual).node)) {
    return;
  }
  if (text_equal(cache->name, "cargo")) {
    const struct node *usual = walk_from(host, plan->home, chosen ? chosen : cache->usual).node;
    /* With no network, the crates already downloaded are worth more than an empty cache. Cargo can
     * build from them read-only. */
    if (plan->net.mode == NET_ISOLATED && walk_child(host, usual, "registry")->kind &&
        !walk_from(host, root, "cargo/registry").node->kind) {
      return;
    }
    link_cargo_settings(plan, usual, own);
  }
  list_push(plan->arena, &plan->variables, text_format(plan->arena, "%s=%s", cache->variable, own));
}

void add_caches(struct plan *plan) {
  if (plan->image || !plan_derives_grants(plan) || plan_lists_writable(plan, plan->home) || plan->writable.count == 0) {
    return;
  }
  const struct node *base = walk_path(plan->host, host_base(plan->host, BASE_CACHE)).node;
  const char *name = text_format(plan->arena, "flemma-sandbox/%.24s-%s", plan->workspace->name,
                                 digest(plan->arena, plan->workspace->path, 12));
  struct walk walk = walk_from(plan->host, base, name);
  if (walk.error || walk.detours.count > 0) {
    plan_notice(plan, true,
                text_format(plan->arena, "caches are not redirected, because %s/%s is not a plain directory; remove it",
                            base->path, name));
    return;
  }
  struct rule rule = rule_from(plan, KEY_RW_PATHS, RULE_GRANT, ACCESS_WRITE, "this project's caches");
  rule.node = walk.node;
  rule.create = rule.derived = true;
  plan_add(plan, rule);
  for (size_t i = 0; i < COUNT_OF(caches); i++) {
    redirect(plan, &caches[i], walk.node);
  }
}

const char *plan_own_cache(const struct plan *plan) {
  list_each(rule, &plan->rules) {
    if (rule->derived && rule->create && plan_region(plan, rule->node)->access == ACCESS_WRITE) {
      return rule->node->path;
    }
  }
  return NULL;
}
