/* The mode and the ports of policy.net. */
#include "rules/rules.h"

#include "policy/floor.h"
#include "policy/net_rule.h"

static enum net_mode policy_net_mode(const struct policy *policy) {
  return policy_flag(policy, KEY_NETWORK)
             ? (enum net_mode)text_index(schema[KEY_NET_MODE].list, policy_string(policy, KEY_NET_MODE))
             : NET_ISOLATED;
}

static void add_ports(struct plan *plan, enum key_id key, struct ports *ports) {
  list_each(item, policy_value(plan->policy, key)) {
    unsigned port = port_parse(item->value->string);
    if (floor_restricts_ports(plan->policy, key) &&
        !value_contains(policy_value(plan->policy->floor, key), item->value)) {
      plan_notice(plan, true,
                  text_format(plan->arena, "%s: %u is left out, since the admin floor does not list it",
                              schema_short_name(key), port));
    } else if (!ports_contain(ports, port)) {
      list_push(plan->arena, ports, port);
    }
  }
}

static bool is_set(const struct plan *plan, enum key_id key) {
  return policy_value(plan->policy, key)->count > 0 || policy_flag(plan->policy, key);
}

bool add_network(struct plan *plan, struct failure *why) {
  struct network *net = &plan->net;
  net->asked = policy_net_mode(plan->policy);
  if (net->asked == NET_OPEN && policy_flag(plan->policy, KEY_ENABLED) &&
      (is_set(plan, KEY_NET_BLOCK) || is_set(plan, KEY_NET_ASK))) {
    return fail(why, "policy.net.%s needs policy.net.mode to be \"proxied\" or \"filtered\", and it is \"open\"",
                is_set(plan, KEY_NET_BLOCK) ? "block" : "ask");
  }
  if (net->asked != NET_OPEN && !plan->policy->read_only) {
    add_ports(plan, KEY_NET_PORTS, &net->ports);
    add_ports(plan, KEY_NET_PUBLISH, &net->published);
  }
  list_each(port, &net->ports) {
    if (ports_contain(&net->published, *port)) {
      return fail(why, "%u is in both policy.net.ports and policy.net.publish; a port can lead only one way", *port);
    }
  }

  network_set_mode(plan, net->asked);
  const char *upstream = policy_string(plan->policy, KEY_NET_UPSTREAM);
  plan->relies_on[KEY_NET_UPSTREAM] = net->asked != NET_ISOLATED && upstream && !text_equal(upstream, "auto");
  return true;
}
