/* policy.sockets. A read-only mount does not stop connect(). That takes Landlock from ABI 9, or before it enter's
 * mediator. Where neither can be had, the sockets that exist get masks, and so do the places where more will appear. */
#include "plan/sockets.h"

#include "host/sockets.h"
#include "plan/environment.h"
#include "rules/entries.h"
#include "rules/rules.h"

#include <unistd.h>

static const char agent_variable[] = "SSH_AUTH_SOCK";

/* They carry names out of the machine, so by default they are open only while the network is. */
static const char *const resolvers[] = {RESOLVER_SOCKETS, NULL};

static const char *const usual_places[] = {"/run",
                                           "/var/run",
                                           "$XDG_RUNTIME_DIR",
                                           "/tmp/.X11-unix",
                                           "/tmp/.ICE-unix",
                                           "/mnt/wslg",
                                           "~/.docker/run",
                                           "~/.docker/desktop",
                                           "~/.colima",
                                           "~/.lima",
                                           "~/.local/share/containers/podman/machine",
                                           "/var/lib/incus",
                                           "/var/snap/lxd/common/lxd",
                                           "/nix/var/nix/daemon-socket"};

/* What lives under /run without being a socket: the resolver's file, and NixOS's and Guix's programs. */
static const char *const needed_beside_them[] = {"/etc/resolv.conf", "/run/current-system", "/run/booted-system",
                                                 "/run/wrappers",    "/run/opengl-driver",  "/run/media"};

static struct rule mask_of(const struct plan *plan, const struct node *node) {
  struct rule rule = rule_from(plan, KEY_SOCKETS, RULE_HIDE, ACCESS_HIDDEN,
                               node->kind == NODE_SOCKET ? "a socket of the host's" : "a place for the host's sockets");
  rule.node = node;
  return rule;
}

static void mask(struct plan *plan, const char *path) {
  struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
  if (path && !walk.error && walk.node->kind != NODE_MISSING && walk.node->parent) {
    plan_add(plan, mask_of(plan, walk.node));
  }
}

/* The variable may name anything: /dev/null is a usual way to say that there is no agent. */
static void mask_ssh_agent(struct plan *plan) {
  const char *path = host_path_variable(plan->host, agent_variable);
  if (path && walk_path(plan->host, path).node->kind == NODE_SOCKET) {
    mask(plan, path);
  }
}

/* Whether one of the rules from `first` up to `end` hides the node. */
static bool is_hidden_by(const struct plan *plan, size_t first, size_t end, const struct node *node) {
  for (size_t i = first; i < end; i++) {
    if (plan->rules.items[i].kind == RULE_HIDE && node_contains(plan->rules.items[i].node, node)) {
      return true;
    }
  }
  return false;
}

static bool is_only_masked(const struct plan *plan, size_t first, const struct node *node) {
  return is_hidden_by(plan, first, plan->rules.count, node) && !is_hidden_by(plan, 0, first, node);
}

/* Uncovers only what the masks from `first` on have covered. */
static void keep(struct plan *plan, size_t first, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  struct rule rule = rule_from(plan, KEY_SOCKETS, RULE_SHOW, ACCESS_READ, "needed for programs and name lookup");
  if (walk.error || walk.node->kind == NODE_MISSING || replaceable_link_in(plan, &walk)) {
    return;
  }
  list_each(detour, &walk.detours) {
    rule.node = *detour;
    if (rule.node->kind == NODE_LINK && is_only_masked(plan, first, rule.node)) {
      plan_add(plan, rule);
    }
  }
  rule.node = walk.node;
  rule.kind = RULE_UNHIDE;
  if (is_only_masked(plan, first, walk.node)) {
    plan_add(plan, rule);
  }
}

static void mask_usual_places(struct plan *plan) {
  struct host *host = plan->host;
  size_t first = plan->rules.count;
  for (size_t i = 0; i < COUNT_OF(usual_places); i++) {
    struct failure unset;
    mask(plan, plan_expand(host, usual_places[i], &unset));
  }
  for (size_t i = 0; i < COUNT_OF(needed_beside_them); i++) {
    keep(plan, first, needed_beside_them[i]);
  }
  const char *path = host_variable(host, "PATH");
  struct strings directories = text_split(plan->arena, path ? path : "", ':');
  list_each(directory, &directories) {
    if (**directory == '/') {
      keep(plan, first, *directory);
    }
  }
}

void mask_existing_sockets(struct plan *plan) {
  if (plan_socket_method(plan) != SOCKETS_MASKED) {
    return;
  }
  const struct nodes *sockets = host_sockets(plan->host);
  list_each(socket, sockets) {
    if (!plan_lists_socket(plan, (*socket)->path)) {
      plan_add(plan, mask_of(plan, *socket));
    }
  }
}

/* A server may start there at any time, so masks need the whole directory. And a tmux that is started inside gives up
 * where it finds its socket's name taken, so it is sent elsewhere. */
static void keep_tmux_apart(struct plan *plan) {
  const char *base = host_path_variable(plan->host, "TMUX_TMPDIR");
  struct walk walk = walk_path(plan->host, text_format(plan->arena, "%s/tmux-%u", base ? base : "/tmp", getuid()));
  if (walk.error || plan->root.foreign || walk.node->parent->kind != NODE_DIRECTORY) {
    return;
  }
  const struct node *usual = walk_child(plan->host, walk.node, "default");
  bool masked = plan_socket_method(plan) == SOCKETS_MASKED && !plan_lists_socket(plan, walk.node->path);
  if (masked) {
    struct rule rule = mask_of(plan, walk.node);
    rule.create = true;
    plan_add(plan, rule);
  }
  if ((masked || usual->kind == NODE_SOCKET) && !plan_lists_socket(plan, usual->path) &&
      policy_flag(plan->policy, KEY_PRIVATE_IPC)) {
    strings_add(plan->arena, &plan->variables, "TMUX_TMPDIR=/dev/shm");
  }
}

/* What is listed by default gives way to everything that the user has closed. */
static bool is_withheld(const struct plan *plan, size_t first_mask, const struct place *place) {
  return item_is_builtin(place->entry) && ((!plan->network && text_index(resolvers, place->entry->string) >= 0) ||
                                           is_hidden_by(plan, 0, first_mask, place->walk.node));
}

static void grant_socket(struct plan *plan, size_t first_mask, const struct place *place) {
  const struct node *node = place->walk.node, *link = replaceable_link_in(plan, &place->walk);
  if (link) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.sockets: %s is refused, since a command could have made the link %s; list %s",
                            place->entry->string, link->path, node->path));
  } else if (node->kind == NODE_SOCKET || node->kind == NODE_DIRECTORY) {
    list_push(plan->arena, &plan->sockets, node->path);
    /* It has to be in sight too, and must not turn a writable directory read-only. */
    struct rule rule = {
        NULL, RULE_GRANT, ACCESS_READ, KEY_SOCKETS, item_origin(place->entry), "a socket that may be reached"};
    rule.derived = true;
    struct rule exception = rule;
    exception.kind = RULE_UNHIDE;
    if (node->kind == NODE_SOCKET || !plan_lists_writable(plan, node)) {
      plan_grant(plan, rule, &place->walk);
    }
    if (!is_hidden_by(plan, 0, first_mask, node)) {
      plan_grant(plan, exception, &place->walk);
    }
  }
}

void add_sockets(struct plan *plan) {
  const struct value *listed = policy_value(plan->policy, KEY_SOCKETS);
  if (listed->type == VALUE_BOOLEAN) {
    /* The socket is easily found, so removing the variable alone would protect no key. */
    if (environment_blocks(plan->policy, agent_variable)) {
      mask_ssh_agent(plan);
    }
    return;
  }
  plan->limits_sockets = plan->relies_on[KEY_SOCKETS] = true;
  size_t first_mask = plan->rules.count;
  if (plan_socket_method(plan) == SOCKETS_MASKED) {
    mask_usual_places(plan);
  }
  struct places places = places_of(plan, listed);
  list_each(place, &places) {
    if (!is_withheld(plan, first_mask, place) && floor_permits(plan, KEY_SOCKETS, place)) {
      grant_socket(plan, first_mask, place);
    }
  }
  keep_tmux_apart(plan);
}
