/* The parts of a URL that say where it leads. */
#pragma once

#include "policy/net_rule.h"

struct url {
  const char *scheme; /* in lower case; "" if it has none */
  const char *login;  /* as it was written; or NULL */
  struct destination to;
  const char *rest; /* from the path on */
};

/* Those of the proxies that ours can connect through. */
extern const char *const upstream_schemes[];

/* Without a port, it has that of its scheme, or else 0. */
bool url_parse(struct arena *arena, const char *text, struct url *url);
/* With %XX decoded. What would become a NUL stays as it is. */
char *url_decoded(struct arena *arena, const char *text);
const char *url_encoded(struct arena *arena, const char *text);
