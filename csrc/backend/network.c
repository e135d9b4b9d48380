#include "backend/network.h"

#include "plan/credentials.h"
#include "plan/feature.h"

static bool bridges(const struct choice *choice) {
  return backend_can(choice->builtin, CAN_BRIDGE_NETWORK);
}

static bool delivers(const struct plan *plan, const struct choice *choice, struct failure *why) {
  if (!network_has_proxy(plan->net.mode)) {
    const char *loss =
        plan->net.mode == NET_ISOLATED && choice->builtin ? backend_loss(choice->builtin, plan, KEY_NETWORK) : NULL;
    return !loss || fail(why, "%s", loss);
  }
  bool proven = bridges(choice) || fail(why, "only bwrap can filter the network");
  features_each(feature) {
    proven = proven && (!(*feature)->prove_network || (*feature)->prove_network(plan, choice, why));
  }
  return proven;
}

static bool fall_back(struct plan *plan, const struct choice *choice, struct failure *why) {
  const struct policy *policy = plan->policy;
  const char *asked = net_mode_name(plan->net.asked);
  int step = policy_is(policy, KEY_NET_FALLBACK, "open") ? -1 : 1;
  bool allowed = !policy_is(policy, KEY_NET_FALLBACK, "strict") && !policy_flag(policy, KEY_STRICT);
  for (int mode = (int)plan->net.asked + step; allowed && mode >= NET_OPEN && mode <= NET_ISOLATED; mode += step) {
    struct failure passed_over;
    network_set_mode(plan, (enum net_mode)mode);
    if (delivers(plan, choice, &passed_over)) {
      plan->net.fallen_back =
          text_format(plan->arena, "the network is %s instead of %s (policy.net.fallback), since %s",
                      net_mode_name((enum net_mode)mode), asked, why->message);
      return true;
    }
  }
  return fail(why, "it cannot enforce policy.net.mode = \"%s\", since %s; %s", asked, why->message,
              allowed                           ? "nor has it a stricter mode"
              : policy_flag(policy, KEY_STRICT) ? "sandbox.strict forbids a fallback"
                                                : "policy.net.fallback = \"stricter\" would take the next mode");
}

static void warn_once(struct plan *plan, const char *warning) {
  list_each(notice, &plan->notices) {
    if (text_equal(notice->text, warning)) {
      return;
    }
  }
  plan_notice(plan, true, warning);
}

const struct plan *network_settle(const struct plan *plan, const struct choice *choice, bool claimed,
                                  struct failure *why) {
  bool wants_proxy =
      (!choice->builtin || backend_can(choice->builtin, CAN_REACH_PROXY)) && open_network_needs_proxy(plan);
  if (plan->net.asked == NET_OPEN && !network_wants_mail_stubs(plan) && !wants_proxy && !plan->net.proxy_on_host) {
    return plan;
  }
  struct plan *settled = plan_amend(plan);
  struct network *net = &settled->net;
  network_set_mode(settled, net->asked);
  net->fallen_back = NULL;
  /* network = false has no fallback, and is weighed like any other hard rule. */
  if (!claimed && policy_flag(plan->policy, KEY_NETWORK) && !delivers(settled, choice, why) &&
      !fall_back(settled, choice, why)) {
    return NULL;
  }
  net->proxy_on_host = net->mode == NET_OPEN && wants_proxy;
  net->stubs_mail = choice->builtin && network_wants_mail_stubs(settled);
  net->bridged = bridges(choice) && (settled->relies_on[KEY_NET_MODE] || settled->relies_on[KEY_NET_PORTS] ||
                                     settled->relies_on[KEY_NET_PUBLISH]);
  if (net->fallen_back) {
    warn_once(settled, net->fallen_back);
  }
  return settled;
}
