#include "backend/network.h"

#include "base/path.h"
#include "feature/net/filter.h"

#include "rules/rules.h"

#include <unistd.h>

enum { LARGEST_SSH_CONFIG = 1 << 20 };

static const char *const proxy_variables[] = {"http_proxy",       "https_proxy",           "all_proxy",
                                              "HTTP_PROXY",       "HTTPS_PROXY",           "ALL_PROXY",
                                              "npm_config_proxy", "npm_config_https_proxy"};
static const char *const bypass_variables[] = {"no_proxy", "NO_PROXY", "npm_config_noproxy"};

static bool bridges(const struct choice *choice) {
  return choice->builtin && choice->builtin->bridges;
}

static bool delivers(const struct plan *plan, const struct choice *choice, enum net_mode mode, struct failure *why) {
  if (network_has_proxy(mode)) {
    return bridges(choice) ? mode == NET_PROXIED || filter_prove(plan, choice, why)
                           : fail(why, "only bwrap can filter the network");
  }
  const char *loss = mode == NET_ISOLATED && choice->builtin ? choice->builtin->loses(plan, KEY_NETWORK) : NULL;
  return !loss || fail(why, "%s", loss);
}

static bool fall_back(struct plan *plan, const struct choice *choice, struct failure *why) {
  const struct policy *policy = plan->policy;
  const char *asked = net_mode_name(plan->net.asked);
  int step = policy_is(policy, KEY_NET_FALLBACK, "open") ? -1 : 1;
  bool allowed = !policy_is(policy, KEY_NET_FALLBACK, "strict") && !policy_flag(policy, KEY_STRICT);
  for (int mode = (int)plan->net.asked + step; allowed && mode >= NET_OPEN && mode <= NET_ISOLATED; mode += step) {
    struct failure passed_over;
    network_set_mode(plan, (enum net_mode)mode);
    if (delivers(plan, choice, (enum net_mode)mode, &passed_over)) {
      plan->net.fallen_back =
          text_format(plan->arena, "the network is %s instead of %s (policy.net.fallback), since %s",
                      net_mode_name((enum net_mode)mode), asked, why->message);
      return true;
    }
  }
  network_set_mode(plan, plan->net.asked);
  return fail(why, "it cannot enforce policy.net.mode = \"%s\", since %s; %s", asked, why->message,
              allowed                           ? "nor has it a stricter mode"
              : policy_flag(policy, KEY_STRICT) ? "sandbox.strict forbids a fallback"
                                                : "policy.net.fallback = \"stricter\" would take the next mode");
}

bool network_settle(struct plan *plan, const struct choice *choice, bool claimed, struct failure *why) {
  struct network *net = &plan->net;
  network_set_mode(plan, net->asked);
  net->fallen_back = NULL;
  /* network = false has no fallback, and is weighed like any other hard rule. */
  bool settled = claimed || net->asked == NET_OPEN || !policy_flag(plan->policy, KEY_NETWORK) ||
                 delivers(plan, choice, net->asked, why) || fall_back(plan, choice, why);
  net->stubs_mail = choice->builtin && network_wants_mail_stubs(plan);
  net->bridged = bridges(choice) &&
                 (plan->relies_on[KEY_NET_MODE] || plan->relies_on[KEY_NET_PORTS] || plan->relies_on[KEY_NET_PUBLISH]);
  return settled;
}

void network_warn(struct plan *plan) {
  bool known = !plan->net.fallen_back;
  list_each(notice, &plan->notices) {
    known = known || text_equal(notice->text, plan->net.fallen_back);
  }
  if (!known) {
    plan_notice(plan, true, plan->net.fallen_back);
  }
}

static bool uses_proxy(const struct plan *plan) {
  return plan->net.bridged && network_has_proxy(plan->net.mode);
}

void network_options(const struct plan *plan, struct strings *options) {
  struct arena *arena = plan->arena;
  if (!uses_proxy(plan)) {
    return;
  }
  /* Even ALL_PROXY says http: some Python clients refuse to start when it names SOCKS. */
  unsigned port = network_proxy_port(&plan->net);
  for (size_t i = 0; i < COUNT_OF(proxy_variables); i++) {
    strings_add(arena, options, "--set", text_format(arena, "%s=http://127.0.0.1:%u", proxy_variables[i], port));
  }
  for (size_t i = 0; i < COUNT_OF(bypass_variables); i++) {
    strings_add(arena, options, "--set", text_format(arena, "%s=localhost,127.0.0.1,::1", bypass_variables[i]));
  }
  strings_add(arena, options, "--set", text_format(arena, "SOCKS_PROXY=socks5h://127.0.0.1:%u", port), "--set",
              "NODE_USE_ENV_PROXY=1");
}

/* ssh expands % in a ProxyCommand, and hands the rest to a shell. */
static const char *quote_for_ssh(struct arena *arena, const char *path) {
  struct strings pieces = text_split(arena, path, '%');
  pieces = text_split(arena, strings_join(arena, &pieces, "%%"), '\'');
  return text_format(arena, "'%s'", strings_join(arena, &pieces, "'\\''"));
}

/* At the end of the system's config it comes last of all, so the user's own command and settings stay in force. */
static bool teach_ssh(const struct plan *plan, const char *enter, struct strings *argv, struct failure *why) {
  const struct node *file = walk_path(plan->host, "/etc/ssh/ssh_config").node;
  struct buffer config = {.arena = plan->arena};
  if (file->kind != NODE_FILE || !access_reaches_host(plan_region(plan, file)->access) || strchr(enter, '\n') ||
      !node_read(file, LARGEST_SSH_CONFIG, &config)) {
    return true; /* ssh then finds no route, and the note says why */
  }
  const char *copy = host_store(
      plan->host,
      text_format(plan->arena, "%s\nHost * !localhost !127.0.0.1 !::1\n  ProxyCommand %s --connect %u '%%h' %%p\n",
                  buffer_text(&config), quote_for_ssh(plan->arena, enter), network_proxy_port(&plan->net)),
      why);
  if (copy) {
    strings_add(plan->arena, argv, "--ro-bind", copy, file->path);
  }
  return copy;
}

bool network_mounts(const struct plan *plan, struct strings *argv, struct failure *why) {
  return !uses_proxy(plan) || teach_ssh(plan, walk_path(plan->host, plan->host->enter).node->path, argv, why);
}
