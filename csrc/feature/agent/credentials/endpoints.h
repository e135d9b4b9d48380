/* Where the user has sent an agent for its models, in variables and in the agent's own settings. */
#pragma once

#include "feature/agent/credentials/providers.h"
#include "policy/net_rule.h"

struct endpoint {
  const char *provider; /* what is stored for this one goes there; or NULL */
  const char *key;      /* the variable whose key goes there; NULL for each of the provider's */
  const char *header;   /* an unusual one that the key is sent in; or NULL */
  const char *url;      /* NULL for the provider's usual hosts */
  const char *source;   /* the variable or the file that says so */
};

struct endpoints {
  struct host *host;
  const struct policy *policy;
  const struct agent_kind *kind; /* NULL for an agent that we do not know */
  struct endpoint *items;
  size_t count, capacity;
  const char *obstacle; /* why none of the agent's connections can be decrypted; or NULL */
  bool outranks_login;  /* Claude is given a token that it sends in place of its login's */
};

/* Whether the policy lets a variable in, unless a credential holds it. */
bool variable_is_let_in(const struct policy *policy, const char *name);
/* From the host's variables and policy.env.set. */
void endpoints_add_variables(struct endpoints *self);
/* From the text of one of the kind's settings files. */
void endpoints_add_file(struct endpoints *self, const char *path, const char *text);
/* From Codex's auth.json. The agent can write that, so only what can be nothing but a region of AWS's counts. */
void endpoints_add_stored_region(struct endpoints *self, const char *text);
/* Whether the key in that variable is sent there. */
bool endpoint_takes_key(const struct endpoint *endpoint, const char *variable);
/* Why the proxy cannot put a key in on the way there, or NULL. The endpoint has a URL. */
const char *endpoint_locate(struct arena *arena, const struct endpoint *endpoint, struct destination *to);
