/* Working in a sandbox's network namespace from outside it, with the rights of the namespace's owner. */
#pragma once

#include "base/failure.h"
#include "os/process.h"
#include "policy/net_rule.h"

#include <sys/socket.h>

struct inside {
  int network, user;    /* the namespaces; user is -1 when it is our own */
  struct process maker; /* of sockets: a child that has joined them, started when one is needed */
};

#define INSIDE_CLOSED ((struct inside){-1, -1})

/* With a copy of the namespace that enter has sent. */
bool inside_open(struct inside *inside, int namespace, struct failure *why);
void inside_close(struct inside *inside);
/* A non-blocking socket of that namespace: bound to the destination, or else for connecting to it. -1 on failure. */
int inside_socket(struct inside *inside, int type, const struct destination *at, bool bound);
int inside_netfilter_socket(struct inside *inside);
/* Ends the child until the next socket is needed. */
void inside_rest(struct inside *inside);

/* A child's function, for a program that is to administer the network there. The context is the `inside`. */
int inside_administer(const void *inside);

socklen_t socket_address(const struct destination *to, struct sockaddr_storage *storage);
/* Like inside_socket, in our own namespace. */
int socket_for(int type, const struct destination *at, bool bound);
