/* The judge's rules as nftables has to be told them. */
#pragma once

#include "policy/net_judge.h"

enum { DNS_PORT = 53, MOST_RESOLVERS = 3, REFUSAL_GROUP = 1 /* of the netfilter log */ };

struct destinations {
  struct destination *items;
  size_t count, capacity;
};

struct resolvers {
  struct destination items[MOST_RESOLVERS];
  size_t count;
};

extern const char resolv_conf[];

/* The name servers in the text of that file. */
struct resolvers resolvers_in(struct arena *arena, const char *text);
bool resolvers_contain(const struct resolvers *resolvers, const struct destination *to);
/* A resolver may be private without an exception, but lookups are a way out, which any other rule can close. */
bool resolver_is_allowed(const struct judge *judge, const struct destination *resolver);

/* Loading it replaces whatever was there, in one step. */
const char *ruleset_write(struct arena *arena, const struct judge *judge, const struct resolvers *resolvers);
