/* The requests and responses of a connection that the proxy reads to its end. It has no sockets: bytes are given to it,
 * and taken from its two buffers. */
#pragma once

#include "feature/net/linux/proxy/swap.h"
#include "feature/net/linux/proxy/websocket.h"

/* One request and its response. */
struct round {
  struct arena arena;
  struct message request, response;
  struct swap swap;
  struct scrubber scrubber;
  struct buffer body; /* of a token's request, and then of its response */
  bool sent;          /* the request's head has gone to the server */
  bool answering;     /* and the response's to the client */
  bool answered;      /* all of it, perhaps before the request has ended */
  bool last;          /* of its connection */
  bool upgraded;
  struct websocket websocket;
};

struct exchange {
  /* Given to exchange_begin: */
  struct arena *arena;
  struct destination to;
  struct supplies supplies;
  bool to_upstream;           /* the server is an HTTP proxy, which wants whole URLs */
  const char *upstream_login; /* in Base64; or NULL */
  const char *failure;        /* why the server cannot be used; may be set until the first request comes */

  struct buffer to_server, to_client;
  bool finished;    /* nothing more will be added to those */
  bool cut_short;   /* in the middle of a response */
  const char *note; /* about a refusal; or NULL */

  struct buffer early; /* what the client has sent before its turn */
  struct round round;
};

void exchange_begin(struct exchange *self);
void exchange_release(struct exchange *self);
void exchange_from_client(struct exchange *self, const char *bytes, size_t length);
void exchange_from_server(struct exchange *self, const char *bytes, size_t length);
void exchange_server_closed(struct exchange *self, bool cleanly);
