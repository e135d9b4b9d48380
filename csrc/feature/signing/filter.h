/* Judges the requests of one connection from inside. It makes no system call, and knows nothing of the policy: for that
 * it asks its monitor. */
#pragma once

#include "feature/signing/inside/protocol.h"

/* What the monitor answers, with AGENT_SUCCESS or AGENT_FAILURE, beside OBJECT_SIGN. */
enum question {
  ASK_KEY = 1,  /* may this key, in Base64, sign for git? */
  ASK_HOST,     /* is this the key of a host that is granted? */
  ASK_BINDING,  /* has the host really signed this session? The body is that of the request to bind. */
  TELL_FORWARD, /* the agent was to be forwarded */
};

enum peer { PEER_AGENT, PEER_MONITOR };

struct filter {
  struct message (*ask)(struct arena *arena, enum peer peer, struct message request);
  enum { UNBOUND, BOUND, SPOILT } state;
  /* Once it is bound to a session with a host that is granted: */
  char session[64];
  size_t session_size;
};

struct message filter_answer(struct filter *self, struct arena *arena, struct message request);
