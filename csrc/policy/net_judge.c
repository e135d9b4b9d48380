#include "policy/net_judge.h"

#include "policy/floor.h"

static const char loopback[] = "loopback";

// clang-format off
static const struct {
  enum tier tier;
  const char *what;
  const char *const *patterns;
} built_in[] = {
  {TIER_BUILT_IN, "mail",
   WORDS("24", "25", "465", "587", "2525", "api.mailgun.net", "api.eu.mailgun.net", "api.sendgrid.com",
         "api.postmarkapp.com", "api.resend.com", "email.*.amazonaws.com")},
  {TIER_BUILT_IN, "webhooks",
   WORDS("hooks.slack.com", "*.webhook.office.com", "webhook.site", "*.requestbin.com", "maker.ifttt.com")},
  {TIER_BUILT_IN, "pastes and file drops",
   WORDS("transfer.sh", "file.io", "0x0.st", "catbox.moe", "bashupload.com", "pastebin.com", "0bin.net")},
  {TIER_BUILT_IN, "encrypted DNS",
   WORDS("853", "cloudflare-dns.com", "*.cloudflare-dns.com", "dns.google", "dns.quad9.net")},
  {TIER_BUILT_IN, "telnet, finger, ident and the r-services", WORDS("23", "79", "113", "512", "513", "514")},
  {TIER_PRIVATE, loopback, WORDS("127.0.0.0/8", "0.0.0.0/8", "::/96")},
  {TIER_PRIVATE, "private",
   WORDS("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10", "64:ff9b:1::/48")},
  {TIER_PRIVATE, "link-local", WORDS("169.254.0.0/16", "fe80::/10")},
  {TIER_PRIVATE, "multicast or reserved", WORDS("224.0.0.0/3", "ff00::/8")},
};
// clang-format on

/* Every layer has been validated. Were a pattern bad all the same, it would block everything and allow nothing. */
static struct net_rule *add(struct arena *arena, struct net_rules *rules, const char *text, const char *layer,
                            bool allows) {
  struct net_rule rule = {.allows = allows, .text = text, .layer = layer};
  struct failure unused;
  if (!pattern_parse(text, &rule.pattern, &unused)) {
    rule = (struct net_rule){.text = text, .layer = layer};
  }
  rule.rank = pattern_rank(&rule.pattern);
  list_push(arena, rules, rule);
  return &rules->items[rules->count - 1];
}

static void add_listed(struct arena *arena, struct net_rules *rules, const struct policy *policy) {
  for (enum key_id key = KEY_NET_BLOCK; policy && key <= KEY_NET_EXCEPT; key++) {
    list_each(item, policy_value(policy, key)) {
      add(arena, rules, item->value->string, item_origin(item->value), key == KEY_NET_EXCEPT);
    }
  }
}

static bool names_one_service(const struct pattern *pattern) {
  return pattern->to.port && (pattern->kind == PATTERN_HOST ||
                              (pattern->kind == PATTERN_RANGE && pattern->prefix == pattern->to.address.bits));
}

static const struct net_rule *range_around(const struct net_rules *ranges, const struct pattern *pattern) {
  list_each(range, ranges) {
    if (!range->allows && pattern_matches(&range->pattern, &pattern->to) && pattern->prefix >= range->pattern.prefix) {
      return range;
    }
  }
  return NULL;
}

static bool floor_withholds_loopback(struct arena *arena, const struct policy *policy, const char *exception) {
  return floor_restricts_ports(policy, KEY_NET_PORTS) &&
         !value_contains(policy_value(policy->floor, KEY_NET_EXCEPT), value_string(arena, exception));
}

struct judge *judge_new(struct arena *arena, const struct policy *policy) {
  struct judge *judge = arena_new(arena, struct judge);
  judge->asks = policy_flag(policy, KEY_NET_ASK);
  add_listed(arena, &judge->tiers[TIER_ADMIN], policy->floor);
  add_listed(arena, &judge->tiers[TIER_POLICY], policy);
  if (judge->asks) {
    add(arena, &judge->tiers[TIER_POLICY], "*", policy->settings[KEY_NET_ASK].layer, false);
  }
  /* Our own blocks yield to any exception in their tier, and only a deliberate one gets there. */
  for (size_t i = 0; i < COUNT_OF(built_in); i++) {
    for (const char *const *text = built_in[i].patterns; *text; text++) {
      add(arena, &judge->tiers[built_in[i].tier], *text, built_in[i].what, false)->rank = 0;
    }
  }
  list_each(rule, &judge->tiers[TIER_POLICY]) {
    if (rule->allows && names_one_service(&rule->pattern)) {
      list_push(arena, &judge->tiers[TIER_BUILT_IN], *rule);
    }
    const struct net_rule *range = rule->allows ? range_around(&judge->tiers[TIER_PRIVATE], &rule->pattern) : NULL;
    if (range && range->layer == loopback && floor_withholds_loopback(arena, policy, rule->text)) {
      list_push(arena, &judge->withheld, rule->text);
    } else if (range) {
      list_push(arena, &judge->tiers[TIER_PRIVATE], *rule);
    }
  }
  return judge;
}

/* An address that a NAT64 gateway would translate is judged as the one that it leads to. */
static struct destination untranslated(const struct destination *to) {
  static const unsigned char nat64[12] = {0x00, 0x64, 0xff, 0x9b};
  struct destination real = *to;
  if (to->address.bits == 128 && memcmp(to->address.bytes, nat64, sizeof nat64) == 0) {
    real.address = address_from_bytes(to->address.bytes + sizeof nat64, 4);
  }
  return real;
}

struct ruling judge_rule(const struct judge *judge, const struct destination *to) {
  struct destination real = untranslated(to);
  struct ruling ruling = {RULING_ALLOW};
  for (enum tier tier = 0; tier < TIER_COUNT && ruling.action == RULING_ALLOW; tier++) {
    const struct net_rule *rule = net_rules_match(&judge->tiers[tier], &real);
    ruling = (struct ruling){rule && !rule->allows ? RULING_BLOCK : RULING_ALLOW, tier, rule};
  }
  if (judge->asks && ruling.action == RULING_BLOCK && ruling.tier == TIER_POLICY &&
      ruling.rule->pattern.kind == PATTERN_ANY && !ruling.rule->pattern.to.port) {
    ruling.action = RULING_ASK;
  }
  return ruling;
}

const char *ruling_describe(struct arena *arena, const struct ruling *ruling) {
  const struct net_rule *rule = ruling->rule;
  if (!rule) {
    return "no rule blocks it";
  }
  if (ruling->action == RULING_ASK) {
    return "policy.net.ask: no rule lists it";
  }
  const char *subject = port_parse(rule->text) ? text_format(arena, "port %s", rule->text) : rule->text;
  switch (ruling->tier) {
  case TIER_ADMIN:
    return text_format(arena, "the admin floor's policy.net.block: %s", subject);
  case TIER_BUILT_IN:
    return text_format(arena, "the built-in block on %s: %s", rule->layer, subject);
  case TIER_PRIVATE:
    return text_format(arena, "the built-in block on %s addresses: %s", rule->layer, subject);
  default:
    return text_format(arena, "policy.net.%s: %s", rule->allows ? "except" : "block", subject);
  }
}

const char *ruling_cure(struct arena *arena, const struct ruling *ruling, const struct destination *to) {
  struct destination wanted = untranslated(to);
  if (ruling->tier == TIER_PRIVATE) {
    wanted.name[0] = '\0';
  }
  bool would_tie = ruling->tier == TIER_POLICY && ruling->rule && names_one_service(&ruling->rule->pattern);
  return ruling->tier == TIER_ADMIN || would_tie ? NULL : destination_text(arena, &wanted);
}
