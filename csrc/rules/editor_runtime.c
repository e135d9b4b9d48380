#include "rules/editor_runtime.h"

#include "base/path.h"
#include "rules/rules.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_NESTED_NAMES = 32 };

static const char *const base_reasons[BASE_COUNT] = {
    [BASE_CONFIG] = "Neovim's config",
    [BASE_DATA] = "Neovim's data and plugins",
    [BASE_CACHE] = "Neovim's cache",
    [BASE_STATE] = "Neovim's state",
};

static struct rule guard(const struct plan *plan, const char *reason, bool create) {
  struct rule rule = rule_from(plan, KEY_GUARD_EDITOR, RULE_GUARD, ACCESS_READ, reason);
  rule.create = create;
  return rule;
}

static const struct node *base_node(struct host *host, enum base_directory base) {
  return walk_path(host, host_base(host, base)).node;
}

static bool holds(struct host *host, const struct node *directory, const char *name) {
  return walk_child(host, directory, name)->kind != NODE_MISSING;
}

static struct strings subdirectories(struct host *host, const struct node *directory) {
  struct directory entries = {0};
  struct strings names = {0};
  if (directory->kind == NODE_DIRECTORY && node_list(host, directory, &entries)) {
    list_each(entry, &entries) {
      if (entry->type == DT_DIR || entry->type == DT_LNK || entry->type == DT_UNKNOWN) {
        list_push(host->arena, &names, entry->name);
      }
    }
  }
  return names;
}

/* Other programs have an init.lua too. */
static void find_names_by_config(struct host *host, struct strings *found) {
  const struct node *base = base_node(host, BASE_CONFIG);
  struct strings names = subdirectories(host, base);
  list_each(name, &names) {
    const struct node *config = walk_from(host, base, *name).node;
    if (holds(host, config, "init.vim") ||
        (holds(host, config, "init.lua") &&
         (strstr(*name, "vim") || strstr(*name, "Vim") || holds(host, config, "lua")))) {
      strings_add_once(host->arena, found, *name);
    }
  }
}

/* A Neovim that has run has left its ShaDa directory. A name may be a relative path, such as "editors/astro". */
static void find_names_by_state(struct host *host, struct strings *found) {
  const struct node *base = base_node(host, BASE_STATE);
  struct strings names = subdirectories(host, base);
  list_each(name, &names) {
    const struct node *state = walk_from(host, base, *name).node;
    if (holds(host, state, "shada")) {
      strings_add_once(host->arena, found, *name);
    } else if (!strings_contain(found, *name) && !text_equal(*name, "flemma-sandbox")) {
      struct strings nested = subdirectories(host, state);
      for (size_t i = 0; i < nested.count && i < MOST_NESTED_NAMES; i++) {
        if (holds(host, walk_from(host, state, nested.items[i]).node, "shada")) {
          strings_add_once(host->arena, found, path_join(host->arena, *name, nested.items[i]));
        }
      }
    }
  }
}

/* Each value of $NVIM_APPNAME that is in use on this machine. */
static struct strings application_names(struct host *host) {
  struct strings names = {0};
  const char *current = host_variable(host, "NVIM_APPNAME");
  strings_add_once(host->arena, &names, "nvim");
  strings_add_once(host->arena, &names, current ? current : "nvim");
  find_names_by_config(host, &names);
  find_names_by_state(host, &names);
  return names;
}

static void guard_own_directories(struct plan *plan, const char *name) {
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    struct rule rule = guard(plan, base_reasons[base], true);
    struct walk walk = walk_path(plan->host, path_join(plan->arena, host_base(plan->host, base), name));
    plan_protect(plan, rule, &walk);
    if (base == BASE_CONFIG) {
      plan_protect_link_targets(plan, rule, walk.node);
    }
  }
}

static bool could_be_created(const struct node *node) {
  while (node->kind == NODE_MISSING) {
    node = node->parent;
  }
  return node_stat(node)->owner == getuid() || node->mode & S_IWOTH;
}

static void guard_shared_directories(struct plan *plan, const char *variable, const char *usual, const char *name) {
  const char *value = host_variable(plan->host, variable);
  struct strings entries = text_split(plan->arena, value ? value : usual, ':');
  list_each(entry, &entries) {
    if (**entry) {
      struct walk walk = walk_path(plan->host, path_join(plan->arena, *entry, name));
      const char *reason = text_format(plan->arena, "Neovim's files under $%s", variable);
      plan_protect(plan, guard(plan, reason, could_be_created(walk.node)), &walk);
    }
  }
}

/* A template such as /tmp/?.lua must not close the places that every command needs. */
static struct nodes common_places(struct plan *plan) {
  struct host *host = plan->host;
  const char *temporary = host_path_variable(host, "TMPDIR");
  const char *places[] = {plan->home->path, "/tmp", temporary ? temporary : "/tmp", host_base(host, BASE_CACHE),
                          host_base(host, BASE_DATA)};
  struct nodes nodes = {0};
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    list_push(plan->arena, &nodes, walk_path(host, places[i]).node);
  }
  return nodes;
}

/* Whoever works in a plugin has all of it, with its after/ and its lua/. Nothing is created, because a plugin manager
 * takes a directory that exists for a plugin that is installed. */
static void guard_search_paths(struct plan *plan) {
  LIST(struct walk) walks = {0};
  bool in_plugin = false;
  list_each(path, &plan->host->runtime) {
    struct walk walk = walk_path(plan->host, *path);
    in_plugin |= walk.node == plan->workspace;
    list_push(plan->arena, &walks, walk);
  }
  struct nodes common = common_places(plan);
  list_each(walk, &walks) {
    bool stays_open = in_plugin && node_contains(plan->workspace, walk->node);
    list_each(place, &common) {
      stays_open |= node_contains(walk->node, *place);
    }
    if (!stays_open) {
      plan_protect(plan, guard(plan, "a place that Neovim loads code from", false), walk);
    }
  }
}

void guard_editor_runtime(struct plan *plan) {
  struct strings names = application_names(plan->host);
  list_each(name, &names) {
    guard_own_directories(plan, *name);
    guard_shared_directories(plan, "XDG_CONFIG_DIRS", "/etc/xdg", *name);
    guard_shared_directories(plan, "XDG_DATA_DIRS", "/usr/local/share:/usr/share",
                             path_join(plan->arena, *name, "site"));
  }
  guard_search_paths(plan);
}
