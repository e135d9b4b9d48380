/* What policy.net adds to a Plan and to a launch: mail stubs, and the way to the proxy. */
#include "plan/feature.h"

#include "feature/net/clients.h"
#include "feature/net/explain.h"
#include "feature/net/filter.h"
#include "feature/net/presets.h"
#include "feature/net/ruleset.h"
#include "shell/mailers.h"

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

static bool add_rules(struct plan *plan, struct failure *why) {
  (void)why;
  if (network_has_proxy(plan->net.asked) && plan->policy->floor) {
    warn_of_void_exceptions(plan);
  }
  if (network_wants_mail_stubs(plan)) {
    strings_extend(plan->arena, &plan->shims.stand_ins, mailers);
    plan->shims.required |= plan->relies_on[KEY_NET_MAIL];
  }
  return true;
}

static bool prove_network(const struct plan *plan, const struct choice *choice, struct failure *why) {
  return plan->net.mode != NET_FILTERED || filter_prove(plan, choice, why);
}

/* pasta copies the host's addresses and routes as it starts, and the firewall has the name servers. */
static void list_inputs(const struct plan *plan, struct strings *paths) {
  if (plan->net.mode == NET_FILTERED) {
    strings_add(plan->arena, paths, filter_record(plan), walk_path(plan->host, resolv_conf).node->path);
  }
  if (plan->net.bridged && network_has_proxy(plan->net.mode)) {
    clients_list_inputs(plan, paths);
  }
  presets_list_inputs(plan, paths);
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  value_set(plan->arena, status, "net", network_status(plan));
  strings_add(plan->arena, risks, network_risk(plan));
}

const struct feature net_feature = {.add_rules = add_rules,
                                    .prove_network = prove_network,
                                    .prepare = clients_prepare,
                                    .list_inputs = list_inputs,
                                    .protection = network_protection,
                                    .describe = describe};
