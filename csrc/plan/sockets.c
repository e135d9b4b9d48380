/* policy.sockets. A read-only mount does not stop connect(), so this takes Landlock, from ABI 9. On older kernels
 * the places where sockets usually are get masks, and the backend reports the rest as lost. */
#include "plan/rules.h"

#include "base/landlock.h"
#include "base/path.h"
#include "plan/container.h"
#include "plan/entries.h"
#include "plan/environment.h"

#include <unistd.h>

static const char agent_variable[] = "SSH_AUTH_SOCK";

static const char *const usual_places[] = {"/run",
                                           "/var/run",
                                           "$XDG_RUNTIME_DIR",
                                           "/tmp/.X11-unix",
                                           "/tmp/.ICE-unix",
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

static void mask(struct plan *plan, const char *path) {
  struct walk walk = path ? walk_path(plan->host, path) : (struct walk){0};
  if (path && !walk.error && walk.node->kind != NODE_MISSING && walk.node->parent) {
    plan_add(plan, (struct rule){walk.node, RULE_HIDE, ACCESS_HIDDEN, KEY_SOCKETS,
                                 plan->policy->settings[KEY_SOCKETS].layer, "a place for the host's sockets"});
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
  mask_ssh_agent(plan);
  const char *tmux = host_path_variable(host, "TMUX_TMPDIR"), *path = host_variable(host, "PATH");
  mask(plan, text_format(plan->arena, "%s/tmux-%u", tmux ? tmux : "/tmp", getuid()));
  for (size_t i = 0; i < COUNT_OF(needed_beside_them); i++) {
    keep(plan, first, needed_beside_them[i]);
  }
  struct strings directories = text_split(plan->arena, path ? path : "", ':');
  list_each(directory, &directories) {
    if (**directory == '/') {
      keep(plan, first, *directory);
    }
  }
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
  if (plan_landlock_abi(plan) < LANDLOCK_ABI_SOCKETS) {
    mask_usual_places(plan);
  }
  struct places places = places_of(plan, listed);
  list_each(place, &places) {
    if (floor_permits(plan, KEY_SOCKETS, place)) {
      grant_socket(plan, first_mask, place);
    }
  }
}

int plan_landlock_abi(const struct plan *plan) {
  int abi = plan->image && container_has_own_kernel(plan->policy) ? 0 : landlock_abi();
  int most = (int)policy_number(plan->policy, KEY_LANDLOCK_MAX_ABI);
  return most > 0 && most < abi ? most : abi;
}
