#include "feature/net/explain.h"

#include "feature/net/answers.h"
#include "plan/credentials.h"
#include "plan/upstream.h"
#include "policy/net_judge.h"

struct finding {
  const char *state, *rule, *layer, *remark;
};

static struct finding by_setting(const struct plan *plan, const char *state, enum key_id key, const char *rule) {
  return (struct finding){state, text_format(plan->arena, "%s%s", schema_short_name(key), rule),
                          plan->policy->settings[key].layer, ""};
}

static struct finding by_rules(const struct plan *plan, const struct destination *to) {
  struct arena *arena = plan->arena;
  struct ruling ruling = judge_rule(judge_new(arena, plan->policy), to);
  bool listed = ruling.rule && (ruling.tier == TIER_ADMIN || ruling.tier == TIER_POLICY);
  struct finding finding = {"reachable", ruling_describe(arena, &ruling), listed ? ruling.rule->layer : default_layer,
                            *to->name ? ". Its address is judged too, on connecting" : ""};
  enum answer answer = ruling.action == RULING_ASK ? answers_find(plan, destination_text(arena, to)) : ANSWER_NO;
  if (answer != ANSWER_NO) {
    finding.rule = text_format(arena, "policy.net.ask: you allowed it for this %s", answer_names[answer]);
  } else if (ruling.action != RULING_ALLOW) {
    const char *cure = ruling_cure(arena, &ruling, to);
    finding.state = ruling.action == RULING_ASK ? "held until you answer" : "blocked";
    finding.remark = cure ? text_format(arena, ". \"%s\" in policy.net.except would allow it", cure) : "";
  }
  return finding;
}

static struct finding on_loopback(const struct plan *plan, const struct destination *to) {
  if (ports_contain(&plan->net.ports, to->port)) {
    return by_setting(plan, "reachable", KEY_NET_PORTS, " lists the port");
  }
  struct destination resolved = *to;
  resolved.address = *to->name ? (struct address){32, {127, 0, 0, 1}} : to->address;
  const struct judge *judge = judge_new(plan->arena, plan->policy);
  if (network_has_proxy(plan->net.mode) && judge_rule(judge, to).action != RULING_BLOCK &&
      judge_rule(judge, &resolved).action != RULING_BLOCK) {
    struct finding finding = by_rules(plan, &resolved);
    finding.remark = ". That holds through the proxy only: the sandbox has its own loopback";
    return finding;
  }
  return by_setting(plan, "blocked", KEY_NET_PORTS, " does not list the port, and the sandbox has its own loopback");
}

static struct finding find(const struct plan *plan, const struct destination *to) {
  const struct network *net = &plan->net;
  if (!policy_flag(plan->policy, KEY_ENABLED)) {
    return by_setting(plan, "reachable", KEY_ENABLED, " is false");
  }
  if (net->mode == NET_OPEN) {
    return by_setting(plan, "reachable", net->asked == NET_OPEN ? KEY_NET_MODE : KEY_NET_FALLBACK, " is open");
  }
  if (destination_is_loopback(to)) {
    return on_loopback(plan, to);
  }
  if (net->mode != NET_ISOLATED) {
    return by_rules(plan, to);
  }
  return (struct finding){"blocked", network_cause(plan), plan->policy->settings[network_key(plan)].layer, ""};
}

const struct value *network_explain(const struct plan *plan, const struct destination *to) {
  struct arena *arena = plan->arena;
  struct value *out = value_map(arena);
  struct finding finding = find(plan, to);
  const char *target = destination_text(arena, to);
  value_set_string(arena, out, "target", target);
  value_set_boolean(arena, out, "reachable", text_equal(finding.state, "reachable"));
  value_set_string(arena, out, "mode", net_mode_name(plan->net.mode));
  value_set_string(arena, out, "rule", finding.rule);
  value_set_string(arena, out, "layer", finding.layer);
  value_set_string(arena, out, "text",
                   text_format(arena, "%s is %s (%s; layer: %s)%s", target, finding.state, finding.rule, finding.layer,
                               finding.remark));
  return out;
}

static const struct value *describe_ports(struct arena *arena, const struct ports *ports) {
  struct value *list = value_list(arena);
  list_each(port, ports) {
    value_append(arena, list, value_number(arena, *port));
  }
  return list;
}

static const struct value *describe_answers(const struct plan *plan) {
  struct value *list = value_list(plan->arena);
  for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
    const char *directory = answers_directory(plan, answer);
    struct directory entries = {0};
    (void)(directory && directory_list(plan->arena, directory, &entries)); /* no directory, no answers */
    list_each(entry, &entries) {
      struct value *item = value_map(plan->arena);
      value_set_string(plan->arena, item, "target", entry->name);
      value_set_string(plan->arena, item, "scope", answer_names[answer]);
      value_set_string(plan->arena, item, "directory", directory);
      value_append(plan->arena, list, item);
    }
  }
  return list;
}

static bool has_proxy(const struct plan *plan) {
  return network_has_proxy(plan->net.mode) || plan->net.proxy_on_host;
}

/* An agent has an entry for every login that it could make, and most are never made. */
static const struct value *describe_credentials(const struct plan *plan) {
  struct arena *arena = plan->arena;
  struct value *list = value_list(arena);
  list_each(credential, &plan->credentials) {
    const struct value *entry = value_get(policy_value(plan->policy, KEY_CREDENTIALS), credential->name);
    struct value *item = value_map(arena);
    bool has_source = credential_has_source(plan, credential);
    value_set_string(arena, item, "name", credential->name);
    value_set(arena, item, "hosts", value_from_strings(arena, credential->hosts.items));
    value_set_boolean(arena, item, "login", credential->is_login);
    value_set_string(arena, item, "problem",
                     !has_source        ? "it has no value"
                     : !has_proxy(plan) ? "this sandbox has no proxy"
                                        : NULL);
    if ((has_source && !strings_contain(&plan->host->unused_logins, credential->name)) || !item_is_builtin(entry)) {
      value_append(arena, list, item);
    }
  }
  return list;
}

static const struct value *describe_upstream(const struct plan *plan) {
  struct upstreams upstreams = upstreams_read(plan);
  const struct upstream *upstream = upstreams.secure.source ? &upstreams.secure : &upstreams.plain;
  if (!upstream->source || !has_proxy(plan)) {
    return NULL;
  }
  struct value *item = value_map(plan->arena);
  value_set_string(plan->arena, item, "source", upstream->source);
  value_set_string(plan->arena, item, "problem", upstream->problem);
  value_set_string(plan->arena, item, "proxy", upstream->problem ? NULL : destination_text(plan->arena, &upstream->to));
  return item;
}

const struct value *network_status(const struct plan *plan) {
  struct arena *arena = plan->arena;
  const struct network *net = &plan->net;
  struct value *status = value_map(arena);
  bool asks = network_has_proxy(net->mode) && policy_flag(plan->policy, KEY_NET_ASK);
  value_set_string(arena, status, "mode", net_mode_name(net->mode));
  value_set_string(arena, status, "asked", net_mode_name(net->asked));
  value_set_string(arena, status, "layer", plan->policy->settings[network_key(plan)].layer);
  value_set_boolean(arena, status, "ask", asks);
  value_set(arena, status, "ports", describe_ports(arena, &net->ports));
  value_set(arena, status, "publish", describe_ports(arena, &net->published));
  value_set_boolean(arena, status, "mail_stubs", net->stubs_mail);
  value_set(arena, status, "credentials", describe_credentials(plan));
  value_set(arena, status, "upstream", describe_upstream(plan));
  value_set(arena, status, "answers", asks ? describe_answers(plan) : value_list(arena));
  return status;
}

const char *network_protection(const struct plan *plan) {
  static const char *const protections[] = {
      [NET_OPEN] = NULL,
      [NET_FILTERED] = "The network is filtered by a firewall",
      [NET_PROXIED] = "The network is reached only through a proxy that applies your rules",
      [NET_ISOLATED] = "The network is blocked",
  };
  const char *text = protections[plan->net.mode];
  bool has_ports = plan->net.ports.count > 0 || plan->net.published.count > 0;
  return text ? text_format(plan->arena, "%s%s.", text, has_ports ? ", except for the listed ports" : "") : NULL;
}

const char *network_risk(const struct plan *plan) {
  static const char *const risks[] = {
      [NET_OPEN] = "Whatever can be read can be sent over the network.",
      [NET_FILTERED] = "Whatever can be read can be sent to any host that is not blocked. Host rules hold only for "
                       "clients that use the proxy: a raw connection to an address is not judged by name.",
      [NET_PROXIED] = "Whatever can be read can be sent to any host that is not blocked.",
      [NET_ISOLATED] = NULL,
  };
  return risks[plan->net.mode];
}
