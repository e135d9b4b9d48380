/* policy.net.upstream: the proxy that ours connects through. It may have a password, so no Plan holds it. */
#pragma once

#include "plan/plan.h"
#include "policy/net_rule.h"

struct upstream {
  const char *source;  /* the variable or the setting that names it; NULL if there is none */
  const char *problem; /* why it cannot be used, or NULL */
  bool socks;
  struct destination to;
  const char *user, *password; /* may be NULL */
};

struct upstreams {
  struct upstream secure, plain; /* the second is for plain HTTP */
  struct net_rules bypassed;
  bool automatic;
};

/* The variables that name one, and the hosts that need none. */
extern const char *const upstream_variables[];

struct upstreams upstreams_read(const struct plan *plan);
/* NULL for a direct connection. */
const struct upstream *upstream_for(const struct upstreams *self, const struct destination *to, bool plain);
