/* Package managers keep their caches beside programs and config (~/.cargo, ~/go, ~/.npm), which must stay
 * read-only. Each project gets caches of its own instead. */
#include "rules/rules.h"

#include "base/path.h"

static const struct cache {
  const char *variable, *name;
  const char *usual; /* beneath home */
} caches[] = {
    {"npm_config_cache", "npm", ".npm"},
    {"CARGO_HOME", "cargo", ".cargo"},
    {"GOPATH", "go", "go"},
    {"BUN_INSTALL_CACHE_DIR", "bun", ".bun/install/cache"},
    {"CHROME_CONFIG_HOME", "chrome", ".config"}, /* Chromium cannot start without writing there, even headless */
    {"XDG_CACHE_HOME", "cache", ".cache"},
};

/* These override the XDG variables, and often name a place within their directories. */
static const char *const cache_variables[] = {"PNPM_HOME",     "GOCACHE",           "GOMODCACHE", "UV_CACHE_DIR",
                                              "PIP_CACHE_DIR", "YARN_CACHE_FOLDER", "CCACHE_DIR", "GRADLE_USER_HOME"};

/* Version managers find the user's toolchains through $XDG_DATA_HOME, and only read them. */
static const char *const toolchains[] = {"mise", "asdf", "fnm", "uv/python"};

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

static bool adds_caches(const struct plan *plan) {
  return !plan->root.foreign && plan_derives_grants(plan);
}

/* The overlay around a node, unless a narrower entry opens the real thing. */
static struct overlay *overlay_deciding(const struct plan *plan, const struct node *node) {
  struct overlay *overlay = plan_overlay_at(plan, node);
  list_each(root, &plan->writable) {
    if (overlay && node_contains(*root, node) && !node_contains(*root, overlay->node)) {
      return NULL;
    }
  }
  return overlay;
}

static void redirect(struct plan *plan, const struct cache *cache, const struct node *root) {
  struct host *host = plan->host;
  const char *chosen = host_path_variable(host, cache->variable),
             *own = path_join(plan->arena, root->path, cache->name);
  const struct node *usual = walk_from(host, plan->home, chosen ? chosen : cache->usual).node;
  bool listed = (chosen || text_equal(cache->name, "cache")) && plan_lists_writable(plan, usual);
  struct overlay *overlay = listed ? overlay_deciding(plan, usual) : NULL;
  if (!overlay && (listed || !adds_caches(plan))) {
    return;
  }
  if (text_equal(cache->name, "cargo")) {
    /* With no network, the crates already downloaded are worth more than an empty cache. Cargo can
     * build from them read-only. */
    if (plan->net.mode == NET_ISOLATED && walk_child(host, usual, "registry")->kind &&
        !walk_from(host, root, "cargo/registry").node->kind) {
      return;
    }
    link_cargo_settings(plan, usual, own);
  }
  strings_add(plan->arena, overlay ? &overlay->redirects : &plan->variables,
              text_format(plan->arena, "%s=%s", cache->variable, own));
}

static void redirect_data(struct plan *plan, struct overlay *overlay) {
  const char *own = overlay->stand_in, *others = host_variable(plan->host, "XDG_DATA_DIRS");
  strings_add(plan->arena, &overlay->redirects, text_format(plan->arena, "XDG_DATA_HOME=%s", own),
              text_format(plan->arena, "XDG_DATA_DIRS=%s:%s", overlay->node->path,
                          others ? others : "/usr/local/share:/usr/share"));
  for (size_t i = 0; i < COUNT_OF(toolchains); i++) {
    const struct node *found = walk_from(plan->host, overlay->node, toolchains[i]).node;
    if (found->kind == NODE_DIRECTORY) {
      list_push(plan->arena, &plan->links, (struct link){path_join(plan->arena, own, toolchains[i]), found->path});
    }
  }
}

static void redirect_overlays(struct plan *plan, const struct node *root) {
  list_each(overlay, &plan->overlays) {
    (*overlay)->stand_in = path_join(plan->arena, root->path, (*overlay)->base == BASE_DATA ? "data" : "cache");
    if ((*overlay)->base == BASE_DATA) {
      redirect_data(plan, *overlay);
    }
  }
  for (size_t i = 0; i < COUNT_OF(cache_variables); i++) {
    const char *chosen = host_path_variable(plan->host, cache_variables[i]);
    struct overlay *overlay = chosen ? overlay_deciding(plan, walk_path(plan->host, chosen).node) : NULL;
    if (overlay) {
      strings_add(plan->arena, &overlay->redirects,
                  text_format(plan->arena, "%s=%s/%s", cache_variables[i], root->path, cache_variables[i]));
    }
  }
}

void add_caches(struct plan *plan) {
  const struct node *base = walk_path(plan->host, host_base(plan->host, BASE_CACHE)).node;
  if (!(adds_caches(plan) || plan_overlay_at(plan, base)) || plan_lists_writable(plan, plan->home) ||
      plan->writable.count == 0) {
    return;
  }
  const char *name = path_join(plan->arena, "flemma-sandbox", plan_project_name(plan));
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
  redirect_overlays(plan, walk.node);
}
