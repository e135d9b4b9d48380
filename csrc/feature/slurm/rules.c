/* Whoever can reach munge can have Slurm run anything, unconfined. So its socket is hidden, with whatever else lets a
 * client in, and with policy.slurm.enabled the way to the broker is shown instead. */
#include "feature/slurm/rules.h"

#include "backend/setup.h"
#include "base/digest.h"
#include "base/path.h"
#include "feature/slurm/inside/programs.h"
#include "plan/feature.h"
#include "plan/sockets.h"
#include "rules/entries.h"
#include "rules/rules.h"

#include <strings.h>

enum { LARGEST_CONFIG = 16 << 20 };

static const char *const usual_configs[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                            "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"};

static const char *const usual_places[] = {"/run/munge",    "/var/run/munge", "/run/slurm", "/run/slurmctld",
                                           "/run/slurmdbd", "/etc/munge",     "/etc/slurm", "/etc/slurm-llnl"};

bool plan_brokers_slurm(const struct plan *plan) {
  return policy_flag(plan->policy, KEY_SLURM_ENABLED) && !plan->policy->read_only;
}

const char *slurm_config_path(struct host *host) {
  const char *named = host_variable(host, "SLURM_CONF");
  for (size_t i = 0; !named && i < COUNT_OF(usual_configs); i++) {
    named = walk_path(host, usual_configs[i]).node->kind == NODE_FILE ? usual_configs[i] : NULL;
  }
  return named ? path_anchor(host->arena, host->workspace, named) : NULL;
}

const char *slurm_project(const struct plan *plan) {
  return digest(plan->arena, plan->workspace->path, 16);
}

const char *slurm_stand_ins_directory(const struct plan *plan) {
  return host_own(plan->host, BASE_STATE, "slurm/stand-ins");
}

const char *slurm_messages_directory(const struct plan *plan) {
  return host_own(plan->host, BASE_STATE, path_join(plan->arena, "slurm/messages", slurm_project(plan)));
}

static const struct node *hide(struct plan *plan, const char *path) {
  enum key_id key = policy_flag(plan->policy, KEY_SLURM_DIRECT) ? KEY_SLURM_ENABLED : KEY_SLURM_DIRECT;
  struct walk walk = walk_path(plan->host, path);
  if (!walk.error && walk.node->kind != NODE_MISSING) {
    plan_protect(plan, rule_from(plan, key, RULE_FIRM, ACCESS_HIDDEN, "a direct way to Slurm"), &walk);
    plan->relies_on[key] = true; /* even where it is out of sight, which does not always stop connect() */
    if (walk.node->kind == NODE_SOCKET || strstr(walk.node->path, "/run/")) {
      plan->hidden_socket[KEY_SLURM_DIRECT] = plan->hidden_socket[KEY_SLURM_ENABLED] = "munge's socket";
    }
  }
  return walk.node;
}

/* AuthInfo and AccountingStoragePass hold a socket's path, bare or after "socket=". */
static void hide_named_sockets(struct plan *plan, const char *setting) {
  struct strings parts = text_split(plan->arena, setting, ',');
  list_each(part, &parts) {
    const char *path = text_after(*part, "socket=") ? text_after(*part, "socket=") : *part;
    if (*path == '/' && walk_path(plan->host, path).node->kind == NODE_SOCKET) {
      hide(plan, path);
    }
  }
}

/* What follows the keyword on a line of slurm.conf, or NULL. */
static const char *setting_of(struct arena *arena, const char *line, const char *keyword) {
  line += strspn(line, " \t");
  if (strncasecmp(line, keyword, strlen(keyword)) != 0) {
    return NULL;
  }
  line += strlen(keyword);
  line += strspn(line, " \t=\"");
  return text_slice(arena, line, strcspn(line, " \t\r#\""));
}

static void read_config(struct plan *plan, const char *path, const struct node *file, struct strings *includes) {
  struct buffer contents = {.arena = plan->arena};
  if (!node_read(file, LARGEST_CONFIG, &contents)) {
    return;
  }
  struct strings lines = text_split(plan->arena, buffer_text(&contents), '\n');
  list_each(line, &lines) {
    const char *included = setting_of(plan->arena, *line, "Include");
    const char *sockets = setting_of(plan->arena, *line, "AuthInfo");
    sockets = sockets ? sockets : setting_of(plan->arena, *line, "AccountingStoragePass");
    if (sockets) {
      hide_named_sockets(plan, sockets);
    } else if (included) {
      list_push(plan->arena, includes, path_anchor(plan->arena, path_parent(plan->arena, path), included));
    }
  }
}

/* With all that it includes, however deep. Each file is read once, which ends a loop. */
static void hide_config(struct plan *plan, const char *path) {
  struct strings paths = {0}, seen = {0};
  list_push(plan->arena, &paths, path);
  for (size_t i = 0; i < paths.count; i++) {
    const struct node *file =
        walk_path(plan->host, paths.items[i]).node->kind == NODE_FILE ? hide(plan, paths.items[i]) : NULL;
    if (file && !strings_contain(&seen, file->path)) {
      list_push(plan->arena, &seen, file->path);
      read_config(plan, paths.items[i], file, &paths);
    }
  }
}

static void guard(struct plan *plan, const char *path, bool create, const char *reason) {
  struct walk walk = walk_path(plan->host, path);
  struct rule rule = rule_from(plan, KEY_SLURM_ENABLED, RULE_FIRM, ACCESS_READ, reason);
  rule.create = create;
  plan_protect(plan, rule, &walk);
}

static const struct node *show(struct plan *plan, const char *path, const char *reason) {
  struct walk walk = walk_path(plan->host, path);
  struct rule rule = rule_from(plan, KEY_SLURM_ENABLED, RULE_GRANT, ACCESS_READ, reason);
  plan_grant(plan, rule, &walk);
  guard(plan, path, true, reason);
  return walk.node;
}

/* The guards here hold even with guards.editor off, since a command can have a job started at once. */
static void add_broker(struct plan *plan) {
  struct host *host = plan->host;
  plan->relies_on[KEY_SLURM_ENABLED] = true;
  guard(plan, host->program, false, "the program that starts Slurm jobs");
  guard(plan, host->enter, false, "the program that starts Slurm jobs");
  guard(plan, host_own(host, BASE_STATE, "slurm"), true, "files that Slurm opens outside the sandbox");
  guard(plan, path_join(plan->arena, host_home(host), ".slurm"), true, "your defaults for Slurm's programs");
  show(plan, slurm_messages_directory(plan), "Slurm's messages about this project's jobs");
  const struct node *stand_ins = show(plan, slurm_stand_ins_directory(plan), "the stand-ins for Slurm's programs");
  if (plan->limits_sockets) {
    list_push(plan->arena, &plan->sockets, stand_ins->path);
  }
}

/* Granting it here would let a switch that counts as unchanged open a socket, with no question of trust. */
static void notice_closed_munge(struct plan *plan) {
  const struct node *usual = walk_path(plan->host, "/run/munge").node;
  bool listed = plan_lists_socket(plan, path_join(plan->arena, usual->path, "munge.socket.2"));
  list_each(path, &plan->sockets) {
    listed |= strstr(*path, "munge") != NULL;
  }
  if (plan->limits_sockets && !listed && plan->policy->settings[KEY_SLURM_DIRECT].layer != default_layer) {
    plan_notice(plan, true,
                "policy.slurm.direct needs munge's socket too: add it, usually \"/run/munge\", to policy.sockets");
  }
}

static bool add_rules(struct plan *plan, struct failure *why) {
  (void)why;
  if (policy_flag(plan->policy, KEY_SLURM_DIRECT) && !policy_flag(plan->policy, KEY_SLURM_ENABLED)) {
    notice_closed_munge(plan);
    return true;
  }
  strings_add(plan->arena, &plan->unset, "SLURM_JWT");
  for (size_t i = 0; i < COUNT_OF(usual_places); i++) {
    hide(plan, usual_places[i]);
  }
  for (size_t i = 0; i < COUNT_OF(usual_configs); i++) {
    hide_config(plan, usual_configs[i]);
  }
  if (host_variable(plan->host, "SLURM_CONF")) {
    hide_config(plan, slurm_config_path(plan->host));
  }
  if (plan_brokers_slurm(plan)) {
    add_broker(plan);
  }
  return true;
}

/* Covers the installed programs with enter, for whoever does not go by PATH. */
static bool prepare(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  struct strings covered = {0};
  (void)why;
  if (!plan->relies_on[KEY_SLURM_ENABLED] || !plan_brokers_slurm(plan) || !setup->choice->builtin->covers) {
    return true;
  }
  const char *path = host_variable(plan->host, "PATH");
  struct strings directories = text_split(plan->arena, text_format(plan->arena, "%s:/usr/bin", path ? path : ""), ':');
  list_each(directory, &directories) {
    for (const char *const *name = SLURM_PROGRAMS; *name && **directory == '/'; name++) {
      const struct node *node = walk_path(plan->host, path_join(plan->arena, *directory, *name)).node;
      if (node->kind == NODE_FILE && text_equal(node->name, *name) && !node_contains(plan->workspace, node) &&
          plan_region(plan, node)->access == ACCESS_READ) {
        strings_add_once(plan->arena, &covered, node->path);
      }
    }
  }
  list_each(program, &covered) {
    list_push(plan->arena, &setup->programs, (struct bind){plan->host->enter, *program});
  }
  return true;
}

const struct feature slurm_feature = {.add_rules = add_rules, .prepare = prepare};
