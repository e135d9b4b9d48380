/* SOCKS5 (RFC 1928), CONNECT only: what a client says to us, without a login, and what we say to an upstream. */
#pragma once

#include "policy/net_rule.h"

enum { SOCKS_VERSION = 5, SOCKS_IPV4 = 1, SOCKS_PASSWORD = 2, SOCKS_NO_METHOD = 0xff };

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

struct buffer socks_write_greeting(struct arena *arena, bool has_login);
/* RFC 1929. Neither is longer than 255 bytes. */
struct buffer socks_write_login(struct arena *arena, const char *user, const char *password);
struct buffer socks_write_request(struct arena *arena, const struct destination *to);
/* How long a reply is that starts so, as far as that shows. */
size_t socks_reply_length(const unsigned char *bytes, size_t length);
