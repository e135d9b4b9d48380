#include "feature/net/ruleset.h"

#include <stdlib.h>

const char resolv_conf[] = "/etc/resolv.conf";

/* IPv6 packets for a NAT64 or mapped address are refused whole, since the rules name the IPv4 address behind it.
 * An old pasta sends every answer to the last source that it saw, even the "::" of the kernel's address probes.
 * Reports are limited for each destination, so that a flood to one cannot crowd another out. */
static const char frame[] = "flush ruleset\n"
                            "table inet sandbox {\n"
                            "set often4 { type ipv4_addr . inet_service; flags dynamic; size 1024; }\n"
                            "set often6 { type ipv6_addr . inet_service; flags dynamic; size 1024; }\n"
                            "chain report {\n"
                            "add @often4 { ip daddr . th dport limit rate over 500/second burst 50 packets } return\n"
                            "add @often6 { ip6 daddr . th dport limit rate over 500/second burst 50 packets } return\n"
                            "log group %d\n"
                            "}\n"
                            "chain refuse {\n"
                            "meta l4proto { tcp, udp } jump report\n"
                            "meta l4proto tcp reject with tcp reset\n"
                            "reject\n"
                            "}\n"
                            "%s"
                            "chain output {\n"
                            "type filter hook output priority 0; policy drop;\n"
                            "oif lo accept\n"
                            "ip6 saddr :: drop\n"
                            "icmpv6 type { nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept\n"
                            "ip6 daddr { 64:ff9b::/96, ::ffff:0:0/96 } goto refuse\n"
                            "%s"
                            "accept\n"
                            "}\n"
                            "}\n";

struct resolvers resolvers_in(struct arena *arena, const char *text) {
  struct resolvers resolvers = {0};
  struct strings lines = text_split(arena, text, '\n');
  list_each(line, &lines) {
    const char *rest = text_after(*line, "nameserver");
    rest = rest ? rest + strspn(rest, " \t") : "";
    struct destination resolver = {.port = DNS_PORT};
    if (resolvers.count < MOST_RESOLVERS &&
        address_parse(text_slice(arena, rest, strcspn(rest, " \t\r%#;")), &resolver.address)) {
      resolvers.items[resolvers.count++] = resolver;
    }
  }
  if (resolvers.count == 0) { /* as the C library assumes */
    resolvers.items[resolvers.count++] = (struct destination){.address = {32, {127, 0, 0, 1}}, .port = DNS_PORT};
  }
  return resolvers;
}

bool resolvers_contain(const struct resolvers *resolvers, const struct destination *to) {
  for (size_t i = 0; i < resolvers->count; i++) {
    if (destination_equal(&resolvers->items[i], to)) {
      return true;
    }
  }
  return false;
}

bool resolver_is_allowed(const struct judge *judge, const struct destination *resolver) {
  struct judge lenient = *judge;
  lenient.tiers[TIER_PRIVATE].count = 0;
  return judge_rule(&lenient, resolver).action == RULING_ALLOW;
}

static void add_statement(struct buffer *out, const struct pattern *pattern, const char *verdict) {
  char text[ADDRESS_TEXT_SIZE];
  const struct address *address = &pattern->to.address;
  if (pattern->kind == PATTERN_RANGE) {
    buffer_add(out, text_format(out->arena, "%s daddr %s/%d ", address->bits == 32 ? "ip" : "ip6",
                                address_text(address, text), pattern->prefix));
  }
  if (pattern->to.port) {
    buffer_add(out, text_format(out->arena, "meta l4proto { tcp, udp } th dport %u ", pattern->to.port));
  }
  buffer_add(out, text_format(out->arena, "%s\n", verdict));
}

/* In a chain the first match decides, so the rules go in the order in which they win. */
static void add_chain(struct buffer *out, enum tier tier, const struct net_rules *rules) {
  struct net_rules sorted = {0};
  list_each(rule, rules) {
    if (rule->pattern.kind == PATTERN_ANY || rule->pattern.kind == PATTERN_RANGE) {
      list_push(out->arena, &sorted, *rule);
    }
  }
  if (sorted.items) {
    qsort(sorted.items, sorted.count, sizeof *sorted.items, net_rule_compare);
  }
  buffer_add(out, text_format(out->arena, "chain tier%d {\n", tier));
  list_each(rule, &sorted) {
    add_statement(out, &rule->pattern, rule->allows ? "return" : "goto refuse");
  }
  buffer_add(out, "}\n");
}

const char *ruleset_write(struct arena *arena, const struct judge *judge, const struct resolvers *resolvers) {
  struct buffer chains = {.arena = arena}, steps = {.arena = arena};
  for (size_t i = 0; i < resolvers->count; i++) {
    const struct destination *resolver = &resolvers->items[i];
    if (resolver_is_allowed(judge, resolver)) {
      add_statement(&steps, &(struct pattern){PATTERN_RANGE, *resolver, resolver->address.bits}, "accept");
    }
  }
  for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
    add_chain(&chains, tier, &judge->tiers[tier]);
    buffer_add(&steps, text_format(arena, "jump tier%d\n", tier));
  }
  return text_format(arena, frame, REFUSAL_GROUP, buffer_text(&chains), buffer_text(&steps));
}
