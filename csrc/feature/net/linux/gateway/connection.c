/* A connection's way from a request to a server: judge the name, look it up once, judge each address, and dial
 * exactly that address. A name that is blocked is never looked up, since a lookup carries data out too. */
#include "feature/net/linux/gateway/parts.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  NEXT_ADDRESS_MS = 3000,
  LAST_ADDRESS_MS = 30000,
};

void connection_allow(struct connection *self, uint64_t milliseconds) {
  self->deadline = milliseconds ? uv_now(self->gateway->loop) + milliseconds : 0;
  gateway_wake(self->gateway, self->deadline);
}

void connection_close(struct connection *self) {
  struct gateway *gateway = self->gateway;
  *(self->previous ? &self->previous->next : &gateway->connections) = self->next;
  if (self->next) {
    self->next->previous = self->previous;
  }
  gateway->connection_count--;
  if (self->ticket && self->server) {
    (void)shutdown(self->server->fd, SHUT_RDWR); /* whatever the proxy does with its copy; it may be closed already */
  }
  end_close(&self->ticket);
  end_close(&self->client);
  end_close(&self->server);
  flow_release(gateway, &self->up);
  flow_release(gateway, &self->down);
  free(self);
  gateway_notice_departure(gateway);
}

const struct upstream *connection_upstream(const struct connection *self) {
  return upstream_for(&self->gateway->charter.upstreams, &self->to, self->plain);
}

static const char *upstream_failure(struct arena *arena, const struct connection *self, const char *cause) {
  const struct upstream *upstream = connection_upstream(self);
  return text_format(arena, "the upstream proxy %s (%s) %s", destination_text(arena, &self->peer),
                     upstream ? upstream->source : "no longer set", cause);
}

static void fail_with(struct connection *self, const char *cause) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  const char *reason = text_format(&arena, "%s cannot be reached: %s", destination_text(&arena, &self->to), cause);
  if (self->route != DIRECT || *self->declined) { /* a command cannot tell that there is an upstream */
    sandbox_note(self->gateway->sandbox, text_format(&arena, "%s.", reason));
  }
  ticket_reject(self, REJECT_UNREACHABLE, reason);
}

void connection_give_up(struct connection *self, const char *cause) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  if (self->route == THROUGH_UPSTREAM) {
    connection_declined(self, text_format(&arena, "is out of reach: %s", cause));
  } else {
    fail_with(self, *self->declined ? text_format(&arena, "%s, and directly: %s", self->declined, cause) : cause);
  }
}

static void turn_away(struct connection *self, const struct ruling *ruling, const char *rule) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  rule = rule ? rule : ruling_describe(&arena, ruling);
  refusal_tell(self->gateway, &self->to, ruling, rule);
  ticket_reject(self, REJECT_FORBIDDEN,
                text_format(&arena, "%s is blocked by the sandbox (%s)", destination_text(&arena, &self->to), rule));
}

static void dial_next(struct connection *self, int error);

static void on_dialed(uv_poll_t *poll, int status, int events) {
  struct connection *self = end_owner(poll);
  int error = 0;
  (void)events;
  if (getsockopt(self->server->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) != 0 || error ||
      status < 0) {
    dial_next(self, error ? error : ECONNRESET);
    return;
  }
  const struct end *ends[] = {self->client, self->server};
  for (size_t i = 0; i < COUNT_OF(ends); i++) { /* the programs at either end have already chosen when to send */
    (void)setsockopt(ends[i]->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  }
  self->ticket ? ticket_serve(self) : relay_start(self);
}

static void dial_next(struct connection *self, int error) {
  struct gateway *gateway = self->gateway;
  self->state = DIALING;
  for (end_close(&self->server); self->tried < self->address_count; end_close(&self->server)) {
    struct destination to = {.address = self->addresses[self->tried++], .port = self->peer.port};
    struct sockaddr_storage address;
    socklen_t size = socket_address(&to, &address);
    int fd = self->kind == DOOR_IN ? inside_socket(&gateway->inside, SOCK_STREAM, &to, false)
                                   : socket_for(SOCK_STREAM, &to, false);
    self->server = end_new(gateway->loop, fd, self);
    if (self->server && (connect(fd, (struct sockaddr *)&address, size) == 0 || errno == EINPROGRESS)) {
      connection_allow(self, self->tried < self->address_count ? NEXT_ADDRESS_MS : LAST_ADDRESS_MS);
      end_watch(self->server, UV_WRITABLE, on_dialed);
      return;
    }
    error = errno;
  }
  connection_give_up(self, strerror(error));
}

static bool admits(const struct connection *self, const struct ruling *ruling) {
  return ruling->action == RULING_ALLOW || (ruling->action == RULING_ASK && self->approved);
}

static void seek(struct connection *self, const struct destination *peer) {
  struct address asked_for = peer->address;
  self->peer = *peer;
  self->address_count = self->tried = 0;
  *peer->name ? lookup_start(self) : connection_resolved(self, &asked_for, 1, NULL);
}

/* The host's variables are meant for the web. Outside, ssh and the like go directly, and so they may here. */
static void do_without_upstream(struct connection *self, const char *cause) {
  end_close(&self->server);
  if (!self->gateway->charter.upstreams.automatic || self->to.port == HTTP_PORT || self->to.port == HTTPS_PORT) {
    fail_with(self, cause);
    return;
  }
  (void)snprintf(self->declined, sizeof self->declined, "%s", cause);
  self->route = DIRECT;
  seek(self, &self->to);
}

static void seek_upstream(struct connection *self) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  const struct upstream *upstream = connection_upstream(self);
  self->route = upstream ? THROUGH_UPSTREAM : DIRECT;
  if (upstream && upstream->problem) {
    do_without_upstream(self,
                        text_format(&arena, "%s on the host %s. policy.net.upstream can name another, or be false",
                                    upstream->source, upstream->problem));
  } else {
    seek(self, upstream ? &upstream->to : &self->to);
  }
}

/* The upstream's own addresses are the user's choice. Of the destination's, it may take any. */
void connection_resolved(struct connection *self, const struct address *addresses, size_t count, const char *error) {
  struct ruling ruling = {RULING_ALLOW};
  for (size_t i = 0; i < count; i++) {
    if (self->route != THROUGH_UPSTREAM) {
      self->to.address = addresses[i];
      ruling = judge_rule(self->gateway->charter.judge, &self->to);
    }
    if (admits(self, &ruling)) {
      self->addresses[self->address_count++] = addresses[i];
    } else if (self->route == BEFORE_UPSTREAM) {
      turn_away(self, &ruling, NULL);
      return;
    }
  }
  if (self->route == BEFORE_UPSTREAM) {
    seek_upstream(self);
  } else if (self->address_count > 0) {
    dial_next(self, 0);
  } else if (count > 0) {
    turn_away(self, &ruling, NULL);
  } else {
    connection_give_up(self, error);
  }
}

void connection_proceed(struct connection *self) {
  if (!supplies_are_ready(self)) {
    self->state = FETCHING;
  } else if (connection_upstream(self) && self->gateway->charter.plan->net.mode != NET_OPEN) {
    self->route = BEFORE_UPSTREAM;
    seek(self, &self->to);
  } else {
    seek_upstream(self);
  }
}

void connection_declined(struct connection *self, const char *reason) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  do_without_upstream(self, upstream_failure(&arena, self, reason));
}

void connection_answered(struct connection *self, const char *refusal) {
  self->approved = !refusal;
  refusal ? turn_away(self, &(struct ruling){RULING_ASK, TIER_POLICY}, refusal) : connection_proceed(self);
}

void connection_decide(struct connection *self) {
  struct ruling ruling = judge_rule(self->gateway->charter.judge, &self->to);
  connection_allow(self, 0);
  if (ruling.action == RULING_BLOCK) {
    turn_away(self, &ruling, NULL);
  } else if (ruling.action == RULING_ASK) {
    question_ask(self);
  } else {
    connection_proceed(self);
  }
}

/* One that has no address yet is judged when it gets them. */
static bool is_still_permitted(const struct connection *self) {
  const struct charter *charter = &self->gateway->charter;
  struct destination to = self->to;
  if (self->kind != DOOR_PROXY) {
    return door_is_permitted(charter, self->kind, &to);
  }
  for (size_t i = 0; i < self->address_count; i++) {
    to.address = self->route == DIRECT ? self->addresses[i] : to.address;
    struct ruling ruling = judge_rule(charter->judge, &to);
    if (!admits(self, &ruling)) {
      return false;
    }
  }
  return true;
}

void connection_reconsider(struct connection *self) {
  struct ruling ruling = judge_rule(self->gateway->charter.judge, &self->to);
  bool waits = self->state == QUEUED || self->state == FETCHING || (self->state == RESOLVING && self->route != DIRECT);
  if ((self->state == ASKING && ruling.action != RULING_ASK) || (waits && !admits(self, &ruling))) {
    self->route = DIRECT;
    connection_decide(self);
  } else if (!is_still_permitted(self)) {
    connection_close(self);
  }
}

void connection_expire(struct connection *self) {
  cleanup_arena struct arena arena = gateway_scratch(self->gateway);
  if (self->state == READING) {
    ticket_reject(self, REJECT_SLOW, "the request did not arrive in time");
  } else if (self->state == DIALING) {
    dial_next(self, ETIMEDOUT);
  } else if (self->state == RESOLVING && self->route == BEFORE_UPSTREAM) {
    seek_upstream(self);
  } else if (self->state == QUEUED || self->state == RESOLVING) {
    connection_give_up(self, "looking the name up took too long");
  } else if (self->state == OFFERED && self->route == THROUGH_UPSTREAM) {
    fail_with(self, upstream_failure(&arena, self, "or the server did not answer in time"));
  } else {
    connection_close(self);
  }
}

/* A server on "localhost" may listen on either of its addresses. */
static void follow_door(struct connection *self, const struct door *door) {
  static const struct address loopbacks[] = {{32, {127, 0, 0, 1}}, {128, {[15] = 1}}};
  self->to = self->peer = door->to;
  if (self->to.address.bits) {
    self->addresses[self->address_count++] = self->to.address;
  } else {
    memcpy(self->addresses, loopbacks, sizeof loopbacks);
    self->address_count = COUNT_OF(loopbacks);
  }
  dial_next(self, 0);
}

void connection_accept(const struct door *door, int fd) {
  struct gateway *gateway = door->gateway;
  struct end *client = end_new(gateway->loop, fd, NULL);
  struct connection *self = client ? malloc(sizeof *self) : NULL;
  if (!self) {
    end_close(&client);
    return;
  }
  *self = (struct connection){.gateway = gateway,
                              .next = gateway->connections,
                              .kind = door->kind,
                              .id = ++gateway->last_id,
                              .client = client,
                              .up.pipe = {-1, -1},
                              .down.pipe = {-1, -1}};
  if (self->next) {
    self->next->previous = self;
  }
  client->owner = gateway->connections = self;
  gateway->connection_count++;
  door->kind == DOOR_PROXY ? ticket_open(self) : follow_door(self, door);
}
