/* Putting secrets in place of their placeholders, in the head of a request. */
#pragma once

#include "feature/net/linux/proxy/message.h"
#include "feature/net/linux/proxy/scrub.h"
#include "policy/credential.h"
#include "policy/net_rule.h"

/* A credential as the gateway has supplied it for one connection. */
struct supply {
  struct credential credential;
  const char *placeholder, *value; /* NULL for a login; the value also if there is a problem */
  const char *problem;
  const char *sealing_key; /* of a login */
};

struct supplies {
  struct supply *items;
  size_t count, capacity;
};

struct swap {
  bool used;                   /* the request now holds a secret */
  const struct supply *issuer; /* the login whose tokens it asks for; or NULL */
  bool opens_body;             /* it is for a token URL itself, and not just for one that starts so */
  bool has_rules;              /* some requests to this host are not to carry a secret */
  const char *status, *reason; /* why it must not be sent; or NULL */
};

bool supplies_read(struct arena *arena, const struct value *list, struct supplies *supplies);
/* The scrubber learns each form in which a secret has been put in. */
struct swap swap_request(const struct supplies *supplies, const struct destination *to, struct message *request,
                         struct scrubber *scrubber);
