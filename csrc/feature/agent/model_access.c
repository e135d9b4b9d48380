/* An agent that cannot reach its model would only hang, or blame the provider. */
#include "feature/agent/agent.h"

#include "policy/net_judge.h"
#include "policy/url.h"

static bool parse_url(struct arena *arena, const char *text, struct destination *to) {
  struct url url;
  bool parsed = url_parse(arena, text, &url);
  *to = url.to;
  to->port = to->port ? to->port : HTTPS_PORT;
  return parsed;
}

static const char *no_network(const struct plan *plan) {
  return text_format(plan->arena, "%s (%s); change that, or choose a profile with a network, such as hardened",
                     network_cause(plan), plan->policy->settings[network_key(plan)].layer);
}

/* Why the destination cannot be reached and what would help, or NULL. */
static const char *obstacle(const struct plan *plan, const struct destination *to) {
  struct arena *arena = plan->arena;
  const char *place = destination_text(arena, to);
  if (destination_is_loopback(to) && !plan->root.foreign) {
    return ports_contain(&plan->net.ports, to->port)
               ? NULL
               : text_format(arena, "%s is on this machine's loopback; add %u to policy.net.ports", place, to->port);
  }
  if (!network_has_proxy(plan->net.mode)) {
    return no_network(plan);
  }
  struct ruling ruling = judge_rule(judge_new(arena, plan->policy), to);
  const char *cure = ruling_cure(arena, &ruling, to);
  return ruling.action == RULING_ALLOW
             ? NULL
             : text_format(arena, "%s is refused (%s)%s", place, ruling_describe(arena, &ruling),
                           cure ? text_format(arena, "; add %s to policy.net.except", cure) : "");
}

static const char *chosen_url(const struct plan *plan, const struct agent *agent) {
  words_each(name, agent->urls) {
    const char *set = value_get_string(policy_value(plan->policy, KEY_ENV_SET), *name);
    const char *url = set ? set : host_variable(plan->host, *name);
    if (url) {
      return url;
    }
  }
  return NULL;
}

/* Its own config may name a model that we know nothing of, so any opening that the user has made counts. */
static bool has_opening(const struct plan *plan) {
  return plan->net.ports.count > 0 ||
         (network_has_proxy(plan->net.mode) && policy_value(plan->policy, KEY_NET_EXCEPT)->count > 0);
}

static struct strings refused_among(const struct plan *plan, const char *const *hosts) {
  struct strings refused = {0};
  words_each(host, hosts) {
    struct destination to;
    strings_add(plan->arena, &refused, parse_url(plan->arena, *host, &to) && obstacle(plan, &to) ? *host : NULL);
  }
  return refused;
}

/* Only the user widens an allow list, so this names all that it lacks at once. */
const char *agent_refused_hosts(const struct plan *plan, const struct admission *admission) {
  const struct agent *agent = &admission->agent;
  if (agent->quiet || !network_has_proxy(plan->net.mode) || chosen_url(plan, agent)) {
    return NULL;
  }
  const char *credential = agent_credential(plan->host, plan->policy, admission);
  struct strings model = refused_among(plan, agent->hosts);
  struct strings login = refused_among(plan, credential && text_equal(credential, "key") ? NULL : agent->login_hosts);
  bool no_model = model.count > 0 && !agent->hosts[model.count] && plan->net.ports.count == 0;
  struct strings all = no_model ? model : (struct strings){0};
  list_each(host, &login) {
    strings_add_once(plan->arena, &all, *host);
  }
  return all.count == 0
             ? NULL
             : text_format(plan->arena,
                           "%s cannot reach %s: add %s to policy.net.except. agents.%s.quiet = true silences this",
                           agent->name, no_model ? "its usual hosts" : "the hosts where it logs in and renews a login",
                           strings_join(plan->arena, &all, ", "), agent->name);
}

bool agent_check_reach(const struct plan *plan, const struct agent *agent, struct failure *why) {
  const char *url = chosen_url(plan, agent), *first = NULL;
  struct destination named;
  if (plan->root.foreign && !plan->root.opened_by && url && parse_url(plan->arena, url, &named) &&
      destination_is_loopback(&named)) {
    return fail(why,
                "%s would have no way to reach its model: a container has a loopback of its own, so %s is not this "
                "machine's; give podman a --network in sandbox.backends.podman.extra_args, or choose another profile",
                agent->name, destination_text(plan->arena, &named));
  }
  if (plan->net.mode == NET_OPEN || (!url && has_opening(plan))) {
    return true;
  }
  const char *const *chosen = WORDS(url);
  words_each(candidate, url ? chosen : agent->hosts) {
    struct destination to;
    const char *problem = parse_url(plan->arena, *candidate, &to) ? obstacle(plan, &to) : NULL;
    if (!problem) {
      return true;
    }
    first = first ? first : problem;
  }
  first = first || network_has_proxy(plan->net.mode) ? first : no_network(plan);
  struct strings login =
      refused_among(plan, first && !url && network_has_proxy(plan->net.mode) ? agent->login_hosts : NULL);
  return !first || fail(why, "%s would have no way to reach its model: %s%s%s", agent->name, first,
                        login.count > 0 ? ", and for a login " : "", strings_join(plan->arena, &login, ", "));
}
