/* The editor guard: nothing that Neovim, or we, will run or obey later can be changed from inside. */
#include "rules/rules.h"

#include "base/path.h"
#include "os/file.h"
#include "policy/net_judge.h"
#include "rules/editor_runtime.h"
#include "rules/entries.h"
#include "rules/project_files.h"

#include <dirent.h>
#include <fnmatch.h>

static const struct node *protect(struct plan *plan, const char *path, struct rule rule) {
  struct walk walk = walk_path(plan->host, path);
  plan_protect(plan, rule, &walk);
  return walk.node;
}

static struct rule guard(const struct plan *plan, enum rule_kind kind, enum access access, const char *reason) {
  return rule_from(plan, KEY_GUARD_EDITOR, kind, access, reason);
}

static struct rule directory_guard(const struct plan *plan, enum access access, const char *reason) {
  struct rule rule = guard(plan, RULE_GUARD, access, reason);
  rule.create = true;
  return rule;
}

static void guard_our_files(struct plan *plan) {
  struct host *host = plan->host;
  struct rule config = directory_guard(plan, ACCESS_READ, "the sandbox's config");
  const struct node *directory = protect(plan, host_own(host, BASE_CONFIG, NULL), config);
  plan_protect_link_targets(plan, config, directory);
  plan_protect_link_targets(plan, config, walk_from(host, directory, "conf.d").node);
  protect(plan, host_own(host, BASE_STATE, NULL),
          directory_guard(plan, ACCESS_READ, "the sandbox's trust records and log"));
  list_each(path, &host->guarded) {
    protect(plan, *path, guard(plan, RULE_FIRM, ACCESS_READ, "a file that configures the sandbox"));
  }
  const char *lock = policy_is(plan->policy, KEY_IMAGE_LOCK, "none")
                         ? NULL
                         : plan_expand(host, policy_string(plan->policy, KEY_IMAGE_LOCK), &(struct failure){0});
  if (lock) {
    protect(plan, lock, guard(plan, RULE_FIRM, ACCESS_READ, "the lock file of the container's image"));
  }
  protect(plan, path_join(plan->arena, host_base(host, BASE_DATA), "containers"),
          guard(plan, RULE_GUARD, ACCESS_READ, "podman's storage, with the container's image"));
  if (host->plugin) {
    protect(plan, host->plugin, guard(plan, RULE_GUARD, ACCESS_READ, "the sandbox's code"));
  }
  const char *module = host->module ? host->module : text_format(plan->arena, "%s-core.so", host->program);
  struct strings programs = {0};
  strings_add(plan->arena, &programs, host->program, host->enter, host->proxy, module);
  for (enum key_id key = 0; key < KEY_COUNT; key++) {
    strings_add(plan->arena, &programs, schema[key].flags & KEY_PROGRAM ? policy_string(plan->policy, key) : NULL);
  }
  list_each(program, &programs) {
    if (**program == '/') {
      protect(plan, *program, guard(plan, RULE_FIRM, ACCESS_READ, "a program that runs outside the sandbox"));
    }
  }
}

static bool hide_socket(struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  if (walk.node->kind == NODE_SOCKET) {
    plan_protect(plan, guard(plan, RULE_FIRM, ACCESS_HIDDEN, "Neovim's socket"), &walk);
  }
  return walk.node->kind == NODE_SOCKET;
}

static void warn_of_server(struct plan *plan, const char *address, const char *problem) {
  plan_notice(plan, true, text_format(plan->arena, "Neovim listens on %s, %s", address, problem));
}

/* A server that is not on loopback may answer at any address of this machine. */
static bool is_within_reach(const struct plan *plan, const char *address) {
  unsigned port = port_parse(strrchr(address, ':') + 1);
  if (plan->network || ports_contain(&plan->net.ports, port)) {
    return true;
  }
  if (!network_has_proxy(plan->net.mode)) {
    return false;
  }
  struct destination to;
  if (!destination_parse(address, &to) ||
      (*to.name ? !text_equal(to.name, "localhost") : !address_is_loopback(&to.address))) {
    return true;
  }
  const struct judge *judge = judge_new(plan->arena, plan->policy);
  for (const char *const *text = WORDS("127.0.0.1", "::1"); *text; text++) {
    if ((!*to.name || address_parse(*text, &to.address)) && judge_rule(judge, &to).action != RULING_BLOCK) {
      return true;
    }
  }
  return false;
}

static void hide_server(struct plan *plan, const char *address) {
  if (*address == '/') {
    hide_socket(plan, address);
  } else if (strchr(address, '/') || !strchr(address, ':')) {
    /* Neovim keeps the name as it was given, whatever :cd has done since. */
    const char *started_in = host_path_variable(plan->host, "PWD");
    bool found = started_in && hide_socket(plan, path_join(plan->arena, started_in, address));
    if (!hide_socket(plan, address) && !found) {
      warn_of_server(plan, address, "which cannot be found and so cannot be hidden; listen on an absolute path");
    }
  } else if (is_within_reach(plan, address)) {
    warn_of_server(plan, address,
                   "which commands can reach over the network; listen on a socket file instead, or set "
                   "policy.network = false");
  }
}

/* Neovim's own choice is APPNAME.PID.COUNT. */
static bool named_by_editor(const char *name) {
  return strstr(name, "nvim") || fnmatch("*.[0-9]*.[0-9]*", name, 0) == 0;
}

/* Each Neovim has a directory there, which holds its sockets beside what tempname() names. So one of those names can be
 * opened, but not the directory. Like an entry in home, it becomes a directory if it is missing. */
static void yield_temporary_files(struct plan *plan, const struct node *hidden, enum key_id key) {
  list_each(entry, policy_value(plan->policy, key)) {
    const char *path = plan_expand(plan->host, entry->value->string, &(struct failure){0});
    struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
    if (!path || walk.error || !node_contains(hidden, walk.node) || walk.node == hidden ||
        walk.node->parent == hidden || walk.node->kind == NODE_SOCKET || replaceable_link_in(plan, &walk)) {
      continue;
    }
    bool granted = false;
    list_each(rule, &plan->rules) {
      if (rule->node == walk.node && rule->kind == RULE_GRANT && rule->key == key) {
        granted = true;
        rule->create |= key == KEY_RW_PATHS && walk.node->parent->kind == NODE_DIRECTORY;
      }
    }
    if (granted) {
      plan_add(plan, (struct rule){.node = walk.node, .kind = RULE_YIELD});
    }
  }
}

/* Any Neovim of this user's is a way out, not only the one that asked. */
static void hide_sockets(struct plan *plan) {
  struct host *host = plan->host;
  const char *parent = host_variable(host, "NVIM"), *runtime = host_path_variable(host, "XDG_RUNTIME_DIR");
  if (parent && !strings_contain(&host->servers, parent)) {
    hide_server(plan, parent);
  }
  list_each(address, &host->servers) {
    hide_server(plan, *address);
  }
  struct directory entries = {0};
  if (runtime && node_list(host, walk_path(host, runtime).node, &entries)) {
    list_each(entry, &entries) {
      if (named_by_editor(entry->name) && (entry->type == DT_SOCK || entry->type == DT_UNKNOWN)) {
        hide_socket(plan, path_join(plan->arena, runtime, entry->name));
      }
    }
  }
  const char *name = text_format(plan->arena, "nvim.%s", host_user_name());
  const char *temporary[] = {"/tmp", host_path_variable(host, "TMPDIR")};
  for (size_t i = 0; i < COUNT_OF(temporary) && temporary[i]; i++) {
    struct rule rule = guard(plan, RULE_GUARD, ACCESS_HIDDEN, "Neovim's sockets and temporary files");
    rule.create = walk_path(host, temporary[i]).node->kind == NODE_DIRECTORY;
    const struct node *directory = protect(plan, path_join(plan->arena, temporary[i], name), rule);
    yield_temporary_files(plan, directory, KEY_RW_PATHS);
    yield_temporary_files(plan, directory, KEY_RO_PATHS);
  }
}

/* What a shell runs at its start or at a prompt. Home is read-only, but these may be links into a writable place. */
static void guard_shell_files(struct plan *plan) {
  struct host *host = plan->host;
  const char *config = host_base(host, BASE_CONFIG), *zsh = host_path_variable(host, "ZDOTDIR");
  const struct {
    const char *directory;
    const char *const *names;
  } places[] = {
      {host_home(host),
       WORDS(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshenv")},
      {zsh ? zsh : host_home(host), WORDS(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout")},
      /* An agent's hooks and MCP servers, which also decide what its next sandbox shows. */
      {host_home(host), WORDS(".claude/settings.json", ".claude.json", ".codex/config.toml", ".gemini/settings.json")},
      {config, WORDS("opencode/opencode.json")},
      {config, WORDS("fish/config.fish", "fish/conf.d", "direnv", "autostart", "environment.d", "systemd/user")},
  };
  struct rule rule = guard(plan, RULE_GUARD, ACCESS_READ, "a file that your shell, your login or an agent runs");
  for (size_t i = 0; i < COUNT_OF(places); i++) {
    for (const char *const *name = places[i].names; *name; name++) {
      struct walk walk = walk_path(host, path_join(plan->arena, places[i].directory, *name));
      bool chosen = walk.detours.count == 0 || plan_lists_writable(plan, plan->home);
      list_each(root, &plan->writable) {
        chosen |= *root == walk.node;
      }
      if (!chosen && plan_lists_writable(plan, walk.node)) {
        plan_protect(plan, rule, &walk);
      }
    }
  }
  protect(plan, path_join(plan->arena, host_base(host, BASE_DATA), "direnv"),
          directory_guard(plan, ACCESS_READ, "direnv's list of the files that it may run"));
}

void add_editor_guard(struct plan *plan) {
  plan->hidden_socket[KEY_GUARD_EDITOR] = "Neovim's socket";
  if (!policy_flag(plan->policy, KEY_GUARD_EDITOR)) {
    return;
  }
  plan->relies_on[KEY_GUARD_EDITOR] = true;
  strings_add(plan->arena, &plan->unset, "NVIM", "NVIM_LISTEN_ADDRESS");
  /* A Neovim inside cannot write its usual log, and would start one in the project instead. */
  list_push(plan->arena, &plan->variables, "NVIM_LOG_FILE=/dev/null");
  guard_editor_runtime(plan);
  guard_our_files(plan);
  hide_sockets(plan);
  guard_project_files(plan);
  guard_shell_files(plan);
}
