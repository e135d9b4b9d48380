/* The judge's rules as nftables has to be told them, and what it says that it refused. */
#pragma once

#include "policy/net_judge.h"

struct destinations {
  struct destination *items;
  size_t count, capacity;
};

/* The name servers in the text of a resolv.conf. */
struct destinations resolvers_in(struct arena *arena, const char *text);
/* A resolver may be private without an exception, but lookups are a way out, which any other rule can close. */
bool resolver_is_allowed(const struct judge *judge, const struct destination *resolver);

const char *ruleset_write(struct arena *arena, const struct judge *judge, const struct destinations *resolvers);
/* From the output of `nft list sets`. */
struct destinations ruleset_refused(struct arena *arena, const char *listing);
