/* Whether a destination may be reached. The proxy, the firewall and `why` all read the same tiers of rules. */
#pragma once

#include "policy/net_rule.h"
#include "policy/policy.h"

/* A destination has to pass every tier, so an exception in one never lifts a block in another. */
enum tier { TIER_ADMIN, TIER_BUILT_IN, TIER_PRIVATE, TIER_POLICY, TIER_COUNT };

struct judge {
  struct net_rules tiers[TIER_COUNT];
  bool asks;
  struct strings withheld; /* exceptions for loopback that the admin floor does not permit */
};

struct ruling {
  enum { RULING_ALLOW, RULING_BLOCK, RULING_ASK } action;
  enum tier tier;
  const struct net_rule *rule; /* NULL when none matched */
};

struct judge *judge_new(struct arena *arena, const struct policy *policy);
struct ruling judge_rule(const struct judge *judge, const struct destination *to);
/* "policy.net.block has *.example.com" */
const char *ruling_describe(struct arena *arena, const struct ruling *ruling);
/* The entry of policy.net.except that would lift a block, or NULL. */
const char *ruling_cure(struct arena *arena, const struct ruling *ruling, const struct destination *to);
