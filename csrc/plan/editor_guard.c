/* The editor guard: nothing that Neovim, or we, will run or obey later can be changed from inside. */
#include "plan/rules.h"

#include "base/file.h"
#include "base/path.h"
#include "policy/net_judge.h"

#include <dirent.h>
#include <fnmatch.h>

static const char *const editor_reasons[BASE_COUNT] = {
    [BASE_CONFIG] = "Neovim's config",
    [BASE_DATA] = "Neovim's data and plugins",
    [BASE_CACHE] = "Neovim's cache",
    [BASE_STATE] = "Neovim's state",
};

/* What an editor or a shell runs on opening a project. */
static const char *const startup_files[] = {".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".envrc"};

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

static void guard_editor_directories(struct plan *plan, const char *name) {
  for (enum base_directory base = 0; base < BASE_COUNT; base++) {
    struct rule rule = directory_guard(plan, ACCESS_READ, editor_reasons[base]);
    const struct node *directory = protect(plan, path_join(plan->arena, host_base(plan->host, base), name), rule);
    if (base == BASE_CONFIG) {
      plan_protect_link_targets(plan, rule, directory);
    }
  }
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
  const char *programs[] = {host->program,
                            host->enter,
                            module,
                            policy_string(plan->policy, KEY_BWRAP_PATH),
                            policy_string(plan->policy, KEY_FIREJAIL_PATH),
                            policy_string(plan->policy, KEY_PODMAN_PATH),
                            policy_string(plan->policy, KEY_PODMAN_RUNTIME)};
  for (size_t i = 0; i < COUNT_OF(programs); i++) {
    if (*programs[i] == '/') {
      protect(plan, programs[i], guard(plan, RULE_FIRM, ACCESS_READ, "a program that runs outside the sandbox"));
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
    protect(plan, path_join(plan->arena, temporary[i], name), rule);
  }
}

static void guard_startup_files(struct plan *plan) {
  for (size_t i = 0; i < COUNT_OF(startup_files); i++) {
    struct walk walk = walk_from(plan->host, plan->workspace, startup_files[i]);
    plan_protect(plan, guard(plan, RULE_GUARD, ACCESS_READ, "a file that runs when the project is opened"), &walk);
  }
}

void add_editor_guard(struct plan *plan) {
  if (!policy_flag(plan->policy, KEY_GUARD_EDITOR)) {
    return;
  }
  plan->relies_on[KEY_GUARD_EDITOR] = true;
  strings_add(plan->arena, &plan->unset, "NVIM", "NVIM_LISTEN_ADDRESS");
  /* A Neovim inside cannot write its usual log, and would start one in the project instead. */
  list_push(plan->arena, &plan->variables, "NVIM_LOG_FILE=/dev/null");
  guard_editor_directories(plan, "nvim");
  const char *alias = host_variable(plan->host, "NVIM_APPNAME");
  if (alias && !text_equal(alias, "nvim")) {
    guard_editor_directories(plan, alias);
  }
  guard_our_files(plan);
  hide_sockets(plan);
  guard_startup_files(plan);
}
