/* A connection's dealings with the proxy, which is told only what it needs and believed in nothing. */
#include "feature/net/linux/gateway/parts.h"

#include "base/json.h"

enum { REQUEST_MS = 5000, TUNNEL_MS = 30000, FAREWELL_MS = 2000, LONGEST_NOTE = 600 };

static void await_farewell(struct connection *self) {
  if (self->gateway->done) {
    connection_close(self);
    return;
  }
  self->state = REFUSING;
  end_close(&self->server);
  connection_allow(self, FAREWELL_MS);
}

static const char *printable(struct arena *arena, const char *text) {
  return text_inert(arena, text, strnlen(text, LONGEST_NOTE));
}

static void obey(struct connection *self, const struct packet *packet) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  bool offered = self->state == OFFERED;
  if (packet->order == ORDER_WANTS && self->state == READING && destination_parse(packet->text, &self->to) &&
      self->to.port) {
    self->plain = packet->number;
    connection_decide(self);
  } else if (packet->order == ORDER_DECLINED && offered && self->route == THROUGH_UPSTREAM) {
    connection_declined(self, printable(&arena, packet->text));
  } else if (packet->order == ORDER_RELAY && offered) {
    end_close(&self->ticket);
    relay_start(self);
  } else if (packet->order == ORDER_CARRYING && offered) {
    self->state = CARRIED;
    connection_allow(self, 0);
  } else if (packet->order == ORDER_NOTE && (offered || self->state == CARRIED)) {
    sandbox_note(self->gateway->sandbox, printable(&arena, packet->text));
  } else if (packet->order == ORDER_PARTING && self->state != REFUSING) {
    await_farewell(self);
  } else if (self->state != REFUSING) { /* in which the rest may have crossed our rejection */
    connection_close(self);
  }
}

static void on_packet(uv_poll_t *poll, int status, int events) {
  struct connection *self = end_owner(poll);
  struct packet packet;
  ssize_t size = packet_receive(self->ticket->fd, &packet);
  (void)events;
  if (size > 0) {
    packet_close(&packet);
    obey(self, &packet);
  } else if (status < 0 || has_ended(size)) {
    connection_close(self);
  }
}

void ticket_open(struct connection *self) {
  self->state = READING;
  self->ticket = end_new(self->gateway->loop, proxy_hand_over(self->gateway, self->client->fd), self);
  if (!self->ticket) {
    connection_close(self);
    return;
  }
  connection_allow(self, REQUEST_MS);
  end_watch(self->ticket, UV_READABLE, on_packet);
}

void ticket_reject(struct connection *self, enum rejection rejection, const char *reason) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  struct packet packet = PACKET(.order = ORDER_REJECT, .number = (int)rejection, .text = reason);
  bool sent = self->ticket && packet_send(&arena, self->ticket->fd, packet);
  sent ? await_farewell(self) : connection_close(self);
}

static const struct value *describe_upstream(struct arena *arena, const struct upstream *upstream) {
  struct value *terms = value_map(arena);
  value_set_boolean(arena, terms, "socks", upstream->socks);
  value_set_string(arena, terms, "user", upstream->user);
  value_set_string(arena, terms, "password", upstream->password);
  return terms;
}

void ticket_serve(struct connection *self) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  const struct upstream *upstream = self->route == THROUGH_UPSTREAM ? connection_upstream(self) : NULL;
  if (self->route == THROUGH_UPSTREAM && !(upstream && destination_equal(&upstream->to, &self->peer))) {
    ticket_reject(self, REJECT_UNREACHABLE, "the upstream proxy has just changed; try again");
    return;
  }
  struct value *terms = value_map(&arena);
  value_set(&arena, terms, "credentials", supplies_for(&arena, self));
  value_set(&arena, terms, "upstream", upstream ? describe_upstream(&arena, upstream) : NULL);
  struct packet packet = {ORDER_SERVE, .text = json_write_exact(&arena, terms), .fds = {self->server->fd, -1}};
  self->state = OFFERED;
  end_watch(self->server, 0, on_packet);
  connection_allow(self, TUNNEL_MS);
  if (!packet_send(&arena, self->ticket->fd, packet)) {
    connection_close(self);
  }
}

static void take_one_each(struct gateway *gateway) {
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (each->ticket && (each->state == OFFERED || each->state == CARRIED)) {
      on_packet(&each->ticket->poll, 0, UV_READABLE);
    }
  }
}

void tickets_collect(struct gateway *gateway) {
  take_one_each(gateway);
  take_one_each(gateway); /* a note may follow ORDER_CARRYING */
}
