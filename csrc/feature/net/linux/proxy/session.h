/* One connection, from its first byte until it ends or is left to the gateway. */
#pragma once

#include "feature/net/linux/packet.h"
#include "feature/net/linux/proxy/channel.h"
#include "feature/net/linux/proxy/exchange.h"

struct session {
  struct arena arena;
  struct end *ticket;
  struct channel client, server;
  enum { SPEAKS_NOTHING, SPEAKS_HTTP, SPEAKS_CONNECT, SPEAKS_SOCKS } speaks;
  bool greeted; /* a SOCKS client has been */
  bool secure;  /* it asks in plain HTTP for an https:// URL */
  bool granted; /* it has been told that it is connected, so no rejection can follow */
  struct destination to;
  struct buffer heard; /* of the client's request, and then of the upstream's answer */
  struct buffer head;  /* of a request in plain HTTP, as the server is to get it */

  const struct value *upstream;                                           /* as ORDER_SERVE has it; or NULL */
  enum { AWAITS_HEAD, AWAITS_METHOD, AWAITS_LOGIN, AWAITS_REPLY } awaits; /* from that */

  struct exchange exchange;
  bool shaken, concluded;
};

/* session.c */
void session_open(uv_loop_t *loop, const struct arena *model, int ticket, int client);
void session_close(struct session *self);
/* If the gateway has gone, its ticket tells. */
void session_tell(struct session *self, enum order order, int number, const char *text);
/* The server's socket now leads to the destination, or to an HTTP proxy that takes whole URLs. */
void session_connected(struct session *self);
void session_part(struct session *self);
/* Adds what has come to `heard`, up to that much in all, and leaves it in the socket. Returns what the read did. */
ssize_t session_peek(struct session *self, const struct channel *channel, size_t most);
/* Takes those bytes out of the socket, but for any that lie past `length` in `heard`: they belong to what follows. */
bool session_consume(struct session *self, const struct channel *channel, size_t peeked, size_t length);
/* Plain HTTP, which an upstream may well refuse to tunnel. */
static inline bool session_is_plain(const struct session *self) {
  return self->speaks == SPEAKS_HTTP ? !self->secure : self->to.port == HTTP_PORT;
}

/* dialect.c */
void dialect_listen(struct session *self);
bool dialect_grant(struct session *self);
void dialect_reject(struct session *self, enum rejection rejection, const char *reason);

/* tunnel.c */
void tunnel_start(struct session *self);

/* carry.c */
void carry_start(struct session *self);
