#include "plan/network.h"

#include "plan/plan.h"

enum { PROXY_PORT = 61080 }; /* above the ports that the kernel hands out */

const char *net_mode_name(enum net_mode mode) {
  return schema[KEY_NET_MODE].list[mode];
}

bool ports_contain(const struct ports *ports, unsigned port) {
  list_each(item, ports) {
    if (*item == port) {
      return true;
    }
  }
  return false;
}

void network_set_mode(struct plan *plan, enum net_mode mode) {
  struct network *net = &plan->net;
  net->mode = mode;
  plan->network = mode == NET_OPEN;
  plan->relies_on[KEY_NETWORK] = mode != NET_OPEN;
  plan->relies_on[KEY_NET_MODE] = network_has_proxy(mode);
  plan->relies_on[KEY_NET_PORTS] = mode != NET_OPEN && net->ports.count > 0;
  plan->relies_on[KEY_NET_PUBLISH] = mode != NET_OPEN && net->published.count > 0;
  /* Flemma's own network = false promises nothing about mailers, so no backend is blamed for them. */
  plan->relies_on[KEY_NET_MAIL] = network_wants_mail_stubs(plan) && (policy_is(plan->policy, KEY_NET_MAIL, "on") ||
                                                                     !policy_is(plan->policy, KEY_NET_MODE, "open"));
}

bool network_wants_mail_stubs(const struct plan *plan) {
  return policy_is(plan->policy, KEY_NET_MAIL, "auto") ? plan->net.asked != NET_OPEN
                                                       : policy_is(plan->policy, KEY_NET_MAIL, "on");
}

enum key_id network_key(const struct plan *plan) {
  const struct setting *mode = &plan->policy->settings[KEY_NET_MODE];
  if (!policy_flag(plan->policy, KEY_NETWORK) || mode->layer == default_layer) {
    return KEY_NETWORK;
  }
  return plan->net.mode == plan->net.asked ? KEY_NET_MODE : KEY_NET_FALLBACK;
}

const char *network_cause(const struct plan *plan) {
  enum key_id key = network_key(plan);
  const struct value *value = policy_value(plan->policy, key);
  const char *word = value->type == VALUE_STRING ? value->string : value->boolean ? "true" : "false";
  return text_format(plan->arena, "%s is %s", schema_short_name(key), word);
}

unsigned network_proxy_port(const struct network *net) {
  unsigned port = PROXY_PORT;
  while (ports_contain(&net->ports, port) || ports_contain(&net->published, port)) {
    port--;
  }
  return port;
}
