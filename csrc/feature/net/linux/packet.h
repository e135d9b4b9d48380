/* What the gateway and the proxy say to each other. The proxy reads all that comes from inside, and can open nothing.
 * The gateway reads none of it, and decides what may be reached. So it trusts no word of the proxy's.
 *
 * Each connection has a ticket, a socket pair of its own. Either side ends the connection by closing that. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

/* The proxy's descriptors. The second is a file with the certificates that servers are verified against. */
enum { PROXY_CONTROL_FD = 0, PROXY_ROOTS_FD = 1 };

enum order {
  /* On the control socket: */
  ORDER_READ,      /* with a ticket and a client */
  ORDER_AUTHORITY, /* asks for the certificate that clients have to trust; the answer has it as its text */
  /* On a ticket, to the proxy: */
  ORDER_SERVE,  /* with a server. The text is JSON: its `credentials`, and the `upstream` that the socket leads to */
  ORDER_REJECT, /* the number is a rejection, and the text its reason */
  /* And from it: */
  ORDER_WANTS,    /* the text is its destination, and the number whether it is for plain HTTP */
  ORDER_DECLINED, /* by the upstream proxy, for the reason in the text */
  ORDER_RELAY,    /* the rest needs no reading, and is left to the gateway */
  ORDER_CARRYING, /* the proxy keeps it */
  ORDER_NOTE,     /* the text is for the model */
  ORDER_PARTING,  /* it only waits for the client to close */
};

enum rejection { REJECT_MALFORMED, REJECT_SLOW, REJECT_FORBIDDEN, REJECT_UNREACHABLE, REJECTION_COUNT };

enum { LONGEST_ORDER = 128 * 1024 };

struct packet {
  enum order order;
  int number;
  const char *text;
  int fds[2]; /* the receiver owns them; -1 for none */
};

#define PACKET(...) ((struct packet){.fds = {-1, -1}, __VA_ARGS__})

bool packet_send(struct arena *arena, int socket, struct packet packet);
void packet_close(struct packet *packet); /* its descriptors */
/* Returns what the read did. The text lasts until the next call. */
ssize_t packet_receive(int socket, struct packet *packet);
