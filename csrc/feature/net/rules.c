/* What policy.net adds to a Plan and to a launch: mail stubs, and the way to the proxy. */
#include "plan/feature.h"

#include "backend/setup.h"
#include "feature/net/explain.h"
#include "feature/net/filter.h"
#include "feature/net/ruleset.h"
#include "shell/mailers.h"

enum { LARGEST_SSH_CONFIG = 1 << 20 };

static const char ssh_config[] = "/etc/ssh/ssh_config";
static const char *const proxy_variables[] = {"http_proxy",       "https_proxy",           "all_proxy",
                                              "HTTP_PROXY",       "HTTPS_PROXY",           "ALL_PROXY",
                                              "npm_config_proxy", "npm_config_https_proxy"};
static const char *const bypass_variables[] = {"no_proxy", "NO_PROXY", "npm_config_noproxy"};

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

static void add_variables(const struct plan *plan, struct strings *options) {
  struct arena *arena = plan->arena;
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
static bool teach_ssh(struct setup *setup, struct failure *why) {
  const struct plan *plan = setup->plan;
  const char *enter = plan_enter(plan);
  const struct node *file = walk_path(plan->host, ssh_config).node;
  struct buffer config = {.arena = plan->arena};
  if (file->kind != NODE_FILE || !access_reaches_host(plan_region(plan, file)->access) || strchr(enter, '\n') ||
      !node_read(file, LARGEST_SSH_CONFIG, &config)) {
    return true; /* ssh then finds no route, and the note says why */
  }
  return setup_replace_file(
      setup, file->path,
      text_format(plan->arena, "%s\nHost * !localhost !127.0.0.1 !::1\n  ProxyCommand %s --connect %u '%%h' %%p\n",
                  buffer_text(&config), quote_for_ssh(plan->arena, enter), network_proxy_port(&plan->net)),
      why);
}

static bool prepare(struct setup *setup, struct failure *why) {
  if (!setup->plan->net.bridged || !network_has_proxy(setup->plan->net.mode)) {
    return true;
  }
  add_variables(setup->plan, &setup->options);
  return teach_ssh(setup, why);
}

/* pasta copies the host's addresses and routes as it starts, and the firewall has the name servers. */
static void list_inputs(const struct plan *plan, struct strings *paths) {
  if (plan->net.mode == NET_FILTERED) {
    strings_add(plan->arena, paths, filter_record(plan), walk_path(plan->host, resolv_conf).node->path);
  }
  if (plan->net.bridged && network_has_proxy(plan->net.mode)) {
    strings_add(plan->arena, paths, walk_path(plan->host, ssh_config).node->path);
  }
}

static void describe(const struct plan *plan, struct value *status, struct strings *risks) {
  value_set(plan->arena, status, "net", network_status(plan));
  strings_add(plan->arena, risks, network_risk(plan));
}

const struct feature net_feature = {.add_rules = add_rules,
                                    .prove_network = prove_network,
                                    .prepare = prepare,
                                    .list_inputs = list_inputs,
                                    .protection = network_protection,
                                    .describe = describe};
