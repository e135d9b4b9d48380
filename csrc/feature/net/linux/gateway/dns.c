/* A resolver on the host's loopback, such as systemd's, is out of pasta's reach. We answer at the same address inside
 * and pass the datagrams on, so that resolv.conf can stay as it is. */
#include "feature/net/linux/gateway/parts.h"

enum { LARGEST_DATAGRAM = 65536 };

static void on_reply(uv_poll_t *poll, int status, int events) {
  struct query *query = end_owner(poll);
  char datagram[LARGEST_DATAGRAM];
  ssize_t size = recv(query->end->fd, datagram, sizeof datagram, 0);
  (void)status, (void)events;
  if (size > 0) { /* a datagram that is lost is asked for again */
    (void)sendto(query->door->end->fd, datagram, (size_t)size, 0, (struct sockaddr *)&query->asker, query->asker_size);
  }
  end_close(&query->end);
}

/* The slots are used in turn, so a query that is never answered needs no timer. */
static void on_query(uv_poll_t *poll, int status, int events) {
  const struct door *door = end_owner(poll);
  struct gateway *gateway = door->gateway;
  struct query *query = &gateway->queries[gateway->next_query++ % MOST_QUERIES];
  char datagram[LARGEST_DATAGRAM];
  (void)status, (void)events;
  end_close(&query->end);
  *query = (struct query){.door = door, .asker_size = sizeof query->asker};
  ssize_t size =
      recvfrom(door->end->fd, datagram, sizeof datagram, 0, (struct sockaddr *)&query->asker, &query->asker_size);
  struct sockaddr_storage resolver;
  socklen_t resolver_size = socket_address(&door->to, &resolver);
  query->end = size > 0 ? end_new(gateway->loop, socket_for(SOCK_DGRAM, &door->to, false), query) : NULL;
  if (query->end && connect(query->end->fd, (struct sockaddr *)&resolver, resolver_size) == 0 &&
      send(query->end->fd, datagram, (size_t)size, 0) == size) {
    end_watch(query->end, UV_READABLE, on_reply);
  }
}

void dns_forget(const struct door *door) {
  for (struct query *query = door->gateway->queries; query < door->gateway->queries + MOST_QUERIES; query++) {
    if (query->door == door) {
      end_close(&query->end);
      query->door = NULL;
    }
  }
}

void dns_serve(const struct door *door) {
  end_watch(door->end, UV_READABLE, on_query);
}
