#include "backend/sockets.h"

#include "os/landlock.h"

static bool relies_on_masks(const struct plan *plan, const struct backend *backend) {
  return backend && backend->covers && plan_socket_method(plan) == SOCKETS_MASKED;
}

void socket_options(const struct plan *plan, const struct backend *backend, struct strings *options) {
  enum socket_method method = plan_socket_method(plan);
  if (method != SOCKETS_OPEN && plan_landlock_abi(plan) >= LANDLOCK_ABI_SCOPES) {
    strings_add(plan->arena, options, "--no-abstract-sockets");
  }
  if (method == SOCKETS_MASKED && !backend->covers) {
    strings_add(plan->arena, options, "--deny", "unix-sockets");
  }
  if (method == SOCKETS_LANDLOCK || method == SOCKETS_MEDIATED) {
    strings_add(plan->arena, options, method == SOCKETS_LANDLOCK ? "--limit-sockets" : "--mediate-sockets");
    list_each(socket, &plan->sockets) {
      strings_add(plan->arena, options, "--socket", *socket);
    }
  }
}

const char *sockets_narrowing(const struct plan *plan, enum key_id key) {
  return key == KEY_SOCKETS && plan_socket_method(plan) == SOCKETS_MASKED
             ? "here it can only refuse every Unix socket but pairs, the listed ones and a command's own too"
             : NULL;
}

/* The documented contract is silent about sockets, so only a user who has set the key is warned. */
bool sockets_stay_open(const struct plan *plan, const struct backend *backend) {
  return !plan->limits_sockets || (!backend && plan->policy->settings[KEY_SOCKETS].layer == default_layer);
}

bool abstract_sockets_stay_open(const struct plan *plan, const struct backend *backend) {
  return sockets_stay_open(plan, backend) ||
         (relies_on_masks(plan, backend) && plan->network && plan_landlock_abi(plan) < LANDLOCK_ABI_SCOPES);
}

const char *sockets_risk(const struct plan *plan, const struct backend *backend) {
  if (sockets_stay_open(plan, backend)) {
    return plan->root.foreign ? "Host sockets in the listed paths remain ways out."
                              : "Host sockets other than Neovim's (tmux, D-Bus, Docker) remain ways out.";
  }
  if (!relies_on_masks(plan, backend)) {
    return NULL;
  }
  return text_format(
      plan->arena,
      "Host sockets are closed by masks here. Outside /run and $XDG_RUNTIME_DIR, one that appears during a "
      "command, or that cannot be found from /proc/net/unix, can be reached%s.",
      abstract_sockets_stay_open(plan, backend) ? ", and so can abstract ones, such as X11's" : "");
}
