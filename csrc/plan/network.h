/* policy.net as a Plan has it. Which destinations may be reached is for policy/net_judge.h to say. */
#pragma once

#include "policy/policy.h"

struct plan;

/* In the state directory: what clients need in order to use a proxy that decrypts. */
#define PROXY_FOLDER "proxy"

/* In ascending order of strictness, as the schema has them. */
enum net_mode { NET_OPEN, NET_FILTERED, NET_PROXIED, NET_ISOLATED };

struct ports {
  unsigned *items;
  size_t count, capacity;
};

struct network {
  enum net_mode asked;
  enum net_mode mode; /* differs once choosing a backend has called for the fallback */
  struct ports ports, published;
  /* In the Plan that has been settled for a backend: */
  const char *fallen_back; /* the warning about that, or NULL */
  bool bridged;            /* the supervisor carries connections in and out */
  bool proxy_on_host;      /* the network is open, and yet clients are led to a proxy of ours */
  bool stubs_mail;         /* mailers are replaced */
};

static inline bool network_has_proxy(enum net_mode mode) {
  return mode == NET_FILTERED || mode == NET_PROXIED;
}

const char *net_mode_name(enum net_mode mode);
bool ports_contain(const struct ports *ports, unsigned port);

void network_set_mode(struct plan *plan, enum net_mode mode);
bool network_wants_mail_stubs(const struct plan *plan);
/* The setting that decided the mode, and that in words: "policy.network is false". */
enum key_id network_key(const struct plan *plan);
const char *network_cause(const struct plan *plan);
/* Where the proxy listens on the sandbox's loopback. */
unsigned network_proxy_port(const struct network *net);
