/* The sockets that the gateway listens on: the proxy's, forwarded ports, published ones, and a resolver's on loopback.
 */
#include "feature/net/linux/gateway/parts.h"

#include "os/descriptor.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_CONNECTIONS = 1024, RETRY_MS = 250, BUSY_MS = 2 };

static const struct address loopback4 = {32, {127, 0, 0, 1}}, loopback6 = {128, {[15] = 1}};

static void on_knock(uv_poll_t *poll, int status, int events);

/* When we are full, or out of descriptors, clients wait in the kernel's queue until we look again. */
static void admit(const struct door *door) {
  struct gateway *gateway = door->gateway;
  bool listening = false, has_room = true;
  gateway_raise_file_limit(gateway);
  while (!listening && gateway->connection_count < MOST_CONNECTIONS &&
         (has_room = door->kind != DOOR_PROXY || proxy_has_room(gateway))) {
    int fd = accept4(door->end->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
      listening = errno == EAGAIN;
      break;
    }
    if (gateway->charter.plan->net.mode == NET_OPEN && !peer_is_our_user(fd)) {
      sandbox_note(gateway->sandbox,
                   "The sandbox's proxy refused a connection that it could not tell to be this user's.");
      descriptor_close(&fd);
      listening = true;
      break;
    }
    connection_accept(door, fd);
    listening = gateway->last_id % MOST_CONNECTIONS == 0; /* a stream of clients must not hold the loop up */
  }
  end_watch(door->end, listening ? UV_READABLE : 0, on_knock);
  if (!listening) {
    gateway_wake(gateway, uv_now(gateway->loop) + (has_room ? RETRY_MS : BUSY_MS));
  }
}

static void on_knock(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  admit(end_owner(poll));
}

void doors_resume(const struct gateway *gateway) {
  for (const struct door *door = gateway->doors; door; door = door->next) {
    if (!door->end->events) {
      admit(door);
    }
  }
}

static bool is_open(const struct gateway *gateway, enum door_kind kind, const struct destination *to) {
  for (const struct door *door = gateway->doors; door; door = door->next) {
    if (door->kind == kind && destination_equal(&door->to, to)) {
      return true;
    }
  }
  return false;
}

static bool open_door(struct gateway *gateway, enum door_kind kind, struct address address,
                      const struct destination *to) {
  int type = kind == DOOR_DNS ? SOCK_DGRAM : SOCK_STREAM;
  struct destination at = {.address = address, .port = to->port};
  struct door *door = malloc(sizeof *door);
  if (!door) {
    return false;
  }
  bool on_host = kind == DOOR_IN || gateway->charter.plan->net.mode == NET_OPEN;
  int fd = on_host ? socket_for(type, &at, true) : inside_socket(&gateway->inside, type, &at, true);
  *door = (struct door){gateway, gateway->doors, kind, *to, end_new(gateway->loop, fd, door)};
  if (!door->end) {
    free(door);
    return false;
  }
  gateway->doors = door;
  kind == DOOR_DNS ? dns_serve(door) : end_watch(door->end, UV_READABLE, on_knock);
  return true;
}

static bool open_on_loopback(struct gateway *gateway, enum door_kind kind, unsigned port) {
  struct destination to = {.name = "localhost", .port = port};
  if (is_open(gateway, kind, &to)) {
    return true;
  }
  if (!open_door(gateway, kind, loopback4, &to)) {
    return false;
  }
  if (kind != DOOR_PROXY) { /* where there is IPv6 */
    (void)open_door(gateway, kind, loopback6, &to);
  }
  return true;
}

unsigned doors_open_on_host(struct gateway *gateway) {
  struct sockaddr_in bound = {0};
  return open_on_loopback(gateway, DOOR_PROXY, 0) &&
                 getsockname(gateway->doors->end->fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0
             ? ntohs(bound.sin_port)
             : 0;
}

static void open_for_resolver(struct gateway *gateway, const struct charter *charter, enum door_kind kind,
                              const struct destination *resolver) {
  if (door_is_permitted(charter, kind, resolver) && !is_open(gateway, kind, resolver)) {
    (void)open_door(gateway, kind, resolver->address, resolver); /* or lookups fail, as they say themselves */
  }
}

/* Another sandbox may well hold a port that the settings publish, and this one may have no use for it. */
void doors_publish(struct gateway *gateway) {
  list_each(port, &gateway->charter.plan->net.published) {
    if (!open_on_loopback(gateway, DOOR_IN, *port)) {
      cleanup_arena struct arena arena = gateway_scratch(gateway);
      sandbox_note(gateway->sandbox,
                   text_format(&arena, "Port %u was not published on the host (policy.net.publish): %s.", *port,
                               strerror(errno)));
    }
  }
}

bool doors_open(struct gateway *gateway, const struct charter *charter, struct failure *why) {
  const struct network *net = &charter->plan->net;
  if (network_has_proxy(net->mode) && !open_on_loopback(gateway, DOOR_PROXY, network_proxy_port(net))) {
    return fail_errno(why, "cannot listen inside the sandbox");
  }
  if (net->mode == NET_OPEN) { /* after a fallback, the ports are the host's already */
    return true;
  }
  list_each(port, &net->ports) {
    if (!open_on_loopback(gateway, DOOR_OUT, *port)) {
      return fail_errno(why, "policy.net.ports: cannot listen on %u inside the sandbox", *port);
    }
  }
  list_each(port, &net->published) {
    if (!ports_contain(&gateway->charter.plan->net.published, *port) && !open_on_loopback(gateway, DOOR_IN, *port)) {
      return errno == EADDRINUSE
                 ? fail(why, "port %u cannot be published, since another program on the host is using it", *port)
                 : fail_errno(why, "port %u cannot be published on the host", *port);
    }
  }
  for (size_t i = 0; i < charter->resolvers.count; i++) {
    open_for_resolver(gateway, charter, DOOR_DNS, &charter->resolvers.items[i]);
    open_for_resolver(gateway, charter, DOOR_OUT, &charter->resolvers.items[i]);
  }
  return true;
}

bool door_is_permitted(const struct charter *charter, enum door_kind kind, const struct destination *to) {
  const struct network *net = &charter->plan->net;
  if (*to->name) {
    return kind == DOOR_PROXY || ports_contain(kind == DOOR_IN ? &net->published : &net->ports, to->port);
  }
  return address_is_loopback(&to->address) && resolvers_contain(&charter->resolvers, to) &&
         resolver_is_allowed(charter->judge, to);
}

/* An idle sandbox has no server, and must not keep the host's port from one that has. */
void doors_tidy(struct gateway *gateway) {
  bool publishes = false;
  for (struct door **link = &gateway->doors, *door; (door = *link);) {
    if (gateway->done && door->kind == DOOR_OUT) {
      admit(door); /* what a command has sent is still delivered */
    }
    if (gateway->done || (gateway->idle && door->kind == DOOR_IN) ||
        !door_is_permitted(&gateway->charter, door->kind, &door->to)) {
      *link = door->next;
      dns_forget(door);
      end_close(&door->end);
      free(door);
    } else {
      publishes |= door->kind == DOOR_IN;
      link = &door->next;
    }
  }
  if (!publishes) { /* each connection to such a port needs a socket inside */
    inside_rest(&gateway->inside);
  }
}
