/* Package managers keep their caches beside programs and config (~/.cargo, ~/go, ~/.npm), which must stay
 * read-only. Each project gets caches of its own instead. */
#include "rules/rules.h"

#include "base/path.h"
#include "rules/dotfile_secrets.h"
#include "rules/reveal.h"

// clang-format off
static const struct cache {
  const char *variable, *name;
  const char *usual;           /* beneath home; NULL if the variable matters only where the user has set it */
  const char *const *settings; /* what else the tool looks for there, and finds as a link */
  const char *downloads;       /* what shows that there are some, if the tool can use them read-only */
  const char *option;          /* for a variable that is a list of options: the one that takes the directory */
} caches[] = {
  {"npm_config_cache", "npm", ".npm"},
  {"CARGO_HOME", "cargo", ".cargo", WORDS("config.toml", "config", "credentials.toml", "credentials"), "registry"},
  {"GOPATH", "go", "go"},
  {"BUN_INSTALL_CACHE_DIR", "bun", ".bun/install/cache"},
  {"YARN_GLOBAL_FOLDER", "yarn", ".yarn/berry"},
  {"GRADLE_USER_HOME", "gradle", ".gradle", WORDS("gradle.properties", "init.gradle", "init.gradle.kts", "init.d")},
  {"MAVEN_OPTS", "maven/repository", ".m2/repository", NULL, ".", "-Dmaven.repo.local="},
  {"MAVEN_USER_HOME", "maven", ".m2", NULL, "wrapper"}, /* which only mvnw reads */
  {"SBT_OPTS", "ivy", ".ivy2", .option = "-Dsbt.ivy.home="},
  {"SBT_OPTS", "sbt", ".sbt/boot", .option = "-Dsbt.boot.directory="},
  {"NUGET_PACKAGES", "nuget", ".nuget/packages", NULL, "."},
  {"PUB_CACHE", "pub", ".pub-cache", NULL, "hosted"},
  {"BUNDLE_USER_CACHE", "bundler", ".bundle/cache"},
  {"GEM_SPEC_CACHE", "gem", ".gem/specs"},
  {"COMPOSER_CACHE_DIR", "composer", ".composer/cache"},
  {"CONDA_PKGS_DIRS", "conda", ".conda/pkgs"},
  {"CHROME_CONFIG_HOME", "chrome", ".config"}, /* Chromium cannot start without writing there, even headless */
  {"XDG_CACHE_HOME", "cache", ".cache"},
  /* These override the XDG variables, and often name a place within their directories. */
  {"GOCACHE", "GOCACHE"}, {"GOMODCACHE", "GOMODCACHE"}, {"GOBIN", "go/bin"},
  {"UV_CACHE_DIR", "UV_CACHE_DIR"}, {"PIP_CACHE_DIR", "PIP_CACHE_DIR"}, {"YARN_CACHE_FOLDER", "YARN_CACHE_FOLDER"},
  {"CCACHE_DIR", "CCACHE_DIR"}, {"COREPACK_HOME", "corepack"}, {"DENO_DIR", "deno"}, {"POETRY_CACHE_DIR", "poetry"},
  {"COURSIER_CACHE", "coursier"},
};
// clang-format on

/* Version managers find the user's toolchains through $XDG_DATA_HOME, and only read them. */
static const char *const toolchains[] = {"mise", "asdf", "fnm", "uv/python"};

static void add_link(struct plan *plan, const char *directory, const char *name, const char *target) {
  list_push(plan->arena, &plan->links, (struct link){path_join(plan->arena, directory, name), target});
}

/* A directory's files are linked one by one, since each may have a copy that stands in for it. */
static void link_entries(struct plan *plan, const char *usual, const char *own) {
  const struct node *directory = walk_path(plan->host, usual).node;
  struct directory entries = {0};
  if (directory->kind == NODE_DIRECTORY && node_list(plan->host, directory, &entries)) {
    list_each(entry, &entries) {
      add_link(plan, own, entry->name, path_join(plan->arena, usual, entry->name));
    }
  }
}

static void link_settings(struct plan *plan, const struct cache *cache, const char *usual, const char *own) {
  /* Cargo finds a .cargo/config.toml above the project by itself, and would read it twice. */
  bool above = text_equal(path_name(usual), ".cargo") &&
               node_contains(walk_path(plan->host, path_parent(plan->arena, usual)).node, plan->workspace);
  for (const char *const *name = cache->settings; name && *name; name++) {
    const char *path = path_join(plan->arena, usual, *name);
    enum node_kind kind = walk_path(plan->host, path).node->kind;
    if (kind == NODE_DIRECTORY) {
      link_entries(plan, path, path_join(plan->arena, own, *name));
    } else if (kind != NODE_MISSING) {
      list_push(plan->arena, &plan->links,
                (struct link){path_join(plan->arena, own, *name), path, above && text_after(*name, "config")});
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

static bool exists(const struct plan *plan, const char *directory, const char *name) {
  return walk_path(plan->host, path_join(plan->arena, directory, name)).node->kind != NODE_MISSING;
}

static bool is_usable(const struct plan *plan, const char *directory, const char *name) {
  const struct node *node = walk_path(plan->host, path_join(plan->arena, directory, name)).node;
  return node->kind != NODE_MISSING && !is_out_of_sight(plan, node) && !is_hidden_so_far(plan, node);
}

/* Java asks the account database, whatever $HOME says. */
static const char *usual_place(const struct plan *plan, const struct cache *cache) {
  const char *chosen = cache->option ? NULL : host_path_variable(plan->host, cache->variable);
  if (chosen || !cache->usual) {
    return chosen ? text_slice(plan->arena, chosen, strcspn(chosen, text_equal(cache->name, "go") ? ":" : "")) : NULL;
  }
  const char *home = host_home(plan->host), *account = host_account_home();
  bool of_java = cache->option || text_ends_with(cache->variable, "_USER_HOME");
  bool moved = of_java && account && !exists(plan, home, cache->usual) && exists(plan, account, cache->usual);
  return path_join(plan->arena, moved ? account : home, cache->usual);
}

/* The options are split at blanks, with no quoting. The user's own come later, and win. */
static void add_option(struct plan *plan, const char *variable, const char *option, const char *path) {
  if (!strpbrk(path, " \t\n")) {
    list_push(plan->arena, &plan->extensions,
              (struct extension){variable, text_format(plan->arena, "%s%s ", option, path), ""});
  }
}

/* What `go install` or `cargo install` adds comes last on $PATH, so that no command can replace a program for the next.
 */
static void add_programs(struct plan *plan, const char *usual, const char *own) {
  const char *path = host_variable(plan->host, "PATH");
  struct strings directories = text_split(plan->arena, path ? path : "", ':');
  if (strings_contain(&directories, path_join(plan->arena, usual, "bin"))) {
    list_push(plan->arena, &plan->extensions, (struct extension){"PATH", "", text_format(plan->arena, ":%s/bin", own)});
  }
}

/* Scripts run $(go env GOPATH)/bin/NAME. And the user's downloads have the layout of a module proxy. */
static void share_go(struct plan *plan, const char *usual, const char *own) {
  struct arena *arena = plan->arena;
  const char *modules = host_path_variable(plan->host, "GOMODCACHE"), *proxy = host_variable(plan->host, "GOPROXY");
  modules = modules ? modules : path_join(arena, usual, "pkg/mod");
  link_entries(plan, path_join(arena, usual, "bin"), path_join(arena, own, "bin"));
  if (plan->net.mode == NET_ISOLATED && is_usable(plan, modules, "cache/download") && !strpbrk(modules, ",|%#?")) {
    list_push(
        arena, &plan->extensions,
        (struct extension){"GOPROXY", text_format(arena, "file://%s/cache/download,", modules), proxy ? "" : "direct"});
    strings_add(arena, &plan->variables, "GONOPROXY=none");
  }
}

/* What the user has downloaded, or built and installed, for the tools that can read a second cache. */
static void share_downloads(struct plan *plan, const struct cache *cache, const char *usual, const char *own) {
  bool offline = plan->net.mode == NET_ISOLATED;
  if (text_equal(cache->name, "go")) {
    share_go(plan, usual, own);
  } else if (text_equal(cache->name, "yarn")) { /* a .pnp.cjs that was made outside points there */
    (void)plan_reveal(plan, path_join(plan->arena, usual, "cache"), "Yarn's downloads");
  } else if (text_equal(cache->name, "maven/repository") && plan_reveal(plan, usual, "Maven's downloads") &&
             is_usable(plan, usual, ".")) {
    add_option(plan, cache->variable, "-Dmaven.repo.local.tail=", usual);
  } else if (text_equal(cache->name, "gradle") && offline && is_usable(plan, usual, "caches/modules-2")) {
    strings_add(plan->arena, &plan->variables, text_format(plan->arena, "GRADLE_RO_DEP_CACHE=%s/caches", usual));
  } else if (text_equal(cache->name, "cache") && offline && !host_variable(plan->host, "COREPACK_HOME") &&
             is_usable(plan, usual, "node/corepack") && !exists(plan, own, "node/corepack") &&
             !plan_overlay_at(plan, walk_path(plan->host, usual).node)) {
    strings_add(plan->arena, &plan->variables, text_format(plan->arena, "COREPACK_HOME=%s/node/corepack", usual));
  }
}

/* A home within /tmp is closed although /tmp is listed. */
static bool is_covered(const struct plan *plan, const struct node *node) {
  bool opened = false;
  list_each(root, &plan->writable) {
    opened |= node_contains(*root, node) && !node_contains(*root, plan->home);
  }
  return !opened && node_contains(plan->home, node);
}

static void redirect(struct plan *plan, const struct cache *cache, const struct node *root) {
  const char *usual = usual_place(plan, cache), *own = path_join(plan->arena, root->path, cache->name);
  const struct node *node = usual ? walk_path(plan->host, usual).node : NULL;
  bool listed = node && plan_lists_writable(plan, node) && (plan_overlay_at(plan, node) || !is_covered(plan, node));
  struct overlay *overlay = listed ? overlay_deciding(plan, node) : NULL;
  if (!node || (!overlay && (listed || !adds_caches(plan)))) {
    return;
  }
  /* With no network, what is already downloaded is worth more than an empty cache. */
  if (plan->net.mode == NET_ISOLATED && cache->downloads && is_usable(plan, usual, cache->downloads) &&
      !exists(plan, own, cache->downloads)) {
    return;
  }
  if (cache->option) {
    add_option(plan, cache->variable, cache->option, own);
  } else {
    strings_add(plan->arena, overlay ? &overlay->redirects : &plan->variables,
                text_format(plan->arena, "%s=%s", cache->variable, own));
  }
  link_settings(plan, cache, usual, own);
  share_downloads(plan, cache, usual, own);
  if (cache->usual) {
    add_programs(plan, usual, own);
  }
}

/* node_modules records the path of pnpm's store, and pnpm wants to remove it when that changes. So the user's store
 * stays where it is, under an overlay. */
static void add_pnpm_store(struct plan *plan, const struct node *root) {
  const char *chosen = host_path_variable(plan->host, "PNPM_HOME");
  const char *usual = chosen ? chosen : path_join(plan->arena, host_base(plan->host, BASE_DATA), "pnpm");
  const char *store = path_join(plan->arena, usual, "store");
  const char *redirection = text_format(plan->arena, "PNPM_HOME=%s/PNPM_HOME", root->path);
  const struct node *node = walk_path(plan->host, store).node;
  struct overlay *overlay = overlay_deciding(plan, node);
  if (!overlay && (plan_lists_writable(plan, node) || !adds_caches(plan))) {
    return;
  }
  if (!overlay && node->kind == NODE_DIRECTORY && policy_flag(plan->policy, KEY_GUARD_HOME) &&
      !is_hidden_so_far(plan, node) && !could_be_written(plan, node) && plan_reveal(plan, store, "pnpm's store")) {
    overlay = plan_add_overlay(plan, node, BASE_CACHE, "pnpm");
  }
  strings_add(plan->arena, overlay ? &overlay->redirects : &plan->variables, redirection);
}

/* Jupyter cannot start without writing there, and the user's own directory is hidden. */
static void add_jupyter_runtime(struct plan *plan, const struct node *root) {
  const char *chosen = host_path_variable(plan->host, "JUPYTER_DATA_DIR");
  const char *data = chosen ? chosen : path_join(plan->arena, host_base(plan->host, BASE_DATA), "jupyter");
  if (exists(plan, data, ".") && !is_usable(plan, data, "runtime") &&
      !host_variable(plan->host, "JUPYTER_RUNTIME_DIR")) {
    strings_add(plan->arena, &plan->variables, text_format(plan->arena, "JUPYTER_RUNTIME_DIR=%s/jupyter", root->path));
  }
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
}

void add_caches(struct plan *plan) {
  const struct node *base = walk_path(plan->host, host_base(plan->host, BASE_CACHE)).node;
  if (!(adds_caches(plan) || plan_overlay_at(plan, base)) || plan_lists_writable(plan, plan->home) ||
      plan->writable.count == 0) {
    return;
  }
  char *name = text_format(plan->arena, "flemma-sandbox/%s", plan_project_name(plan));
  for (char *blank; (blank = strpbrk(name, " \t\n:"));) { /* it goes into lists of options and of paths */
    *blank = '_';
  }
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
  add_pnpm_store(plan, walk.node);
  add_jupyter_runtime(plan, walk.node);
  redirect_overlays(plan, walk.node);
}
