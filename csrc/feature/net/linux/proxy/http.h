/* The head of a request to an HTTP proxy. */
#pragma once

#include "policy/net_rule.h"

enum { LONGEST_HEAD = 32768 };

struct http_request {
  bool complete;
  const char *problem; /* why it is refused, or NULL */
  bool tunnel;         /* CONNECT */
  struct destination to;
  size_t length;           /* of the head as it came */
  struct buffer forwarded; /* the head for the server; empty for a tunnel */
};

/* Reads all that the client has sent so far. */
struct http_request http_parse(struct arena *arena, const char *bytes, size_t length);
