/* The head of a request to an HTTP proxy, and the proxy's own answers. */
#pragma once

#include "policy/net_rule.h"

struct http_request {
  bool complete;
  const char *problem; /* why it is refused, or NULL */
  bool tunnel;         /* CONNECT */
  bool secure;         /* for an https:// URL, which leaves TLS to us */
  struct destination to;
  size_t length;           /* of the head as it came */
  struct buffer forwarded; /* the head for the server; empty for a tunnel */
};

/* Reads all that the client has sent so far. */
struct http_request http_parse(struct arena *arena, const char *bytes, size_t length);
/* A whole response. The status is like "403 Forbidden". */
const char *http_refusal(struct arena *arena, const char *status, const char *reason);
