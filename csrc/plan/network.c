#include "plan/network.h"

#include "feature/shims/rules.h"
#include "policy/floor.h"
#include "policy/net_judge.h"
#include "rules/rules.h"
#include "shell/mailers.h"

enum { PROXY_PORT = 61080 }; /* above the ports that the kernel hands out */

const char *net_mode_name(enum net_mode mode) {
  return schema[KEY_NET_MODE].list[mode];
}

static enum net_mode policy_net_mode(const struct policy *policy) {
  return policy_flag(policy, KEY_NETWORK)
             ? (enum net_mode)text_index(schema[KEY_NET_MODE].list, policy_string(policy, KEY_NET_MODE))
             : NET_ISOLATED;
}

bool ports_contain(const struct ports *ports, unsigned port) {
  list_each(item, ports) {
    if (*item == port) {
      return true;
    }
  }
  return false;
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

static void warn_of_void_exceptions(struct plan *plan) {
  const struct judge *judge = judge_new(plan->arena, plan->policy);
  list_each(text, &judge->withheld) {
    plan_notice(plan, true,
                text_format(plan->arena,
                            "policy.net.except: %s is left out, since it leads to the host's loopback and the admin "
                            "floor does not list it",
                            *text));
  }
  list_each(rule, &judge->tiers[TIER_POLICY]) {
    const struct net_rule *admins = rule->allows ? net_rules_match(&judge->tiers[TIER_ADMIN], &rule->pattern.to) : NULL;
    if (admins && !admins->allows) {
      plan_notice(plan, true,
                  text_format(plan->arena, "policy.net.except: %s cannot lift the admin floor's block on %s",
                              rule->text, admins->text));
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
  if (network_has_proxy(net->asked) && plan->policy->floor) {
    warn_of_void_exceptions(plan);
  }
  network_set_mode(plan, net->asked);
  for (const char *const *name = mailers; network_wants_mail_stubs(plan) && *name; name++) {
    plan_stand_in(plan, *name, KEY_NET_MAIL);
  }
  return true;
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
