/* A SOCKS5 client's opening words (RFC 1928): no authentication, and CONNECT only. */
#pragma once

#include "policy/net_rule.h"

enum { SOCKS_VERSION = 5, SOCKS_NO_METHOD = 0xff };

enum socks_reply {
  SOCKS_GRANTED = 0,
  SOCKS_FAILURE = 1,
  SOCKS_NOT_ALLOWED = 2,
  SOCKS_UNREACHABLE = 4,
  SOCKS_BAD_COMMAND = 7,
  SOCKS_BAD_ADDRESS = 8,
};

struct socks_request {
  /* The last three come only after a greeting that can be accepted. */
  enum { SOCKS_GREETING, SOCKS_UNACCEPTABLE, SOCKS_GREETED, SOCKS_REFUSED, SOCKS_COMPLETE } stage;
  enum socks_reply refusal;
  struct destination to;
  size_t length; /* of greeting and request together, once complete */
};

/* Reads all that the client has sent so far. */
struct socks_request socks_parse(const unsigned char *bytes, size_t length);
