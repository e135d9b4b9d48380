/* A connection's way from a request to a server: judge the name, look it up once, judge each address, and dial
 * exactly that address. A name that is blocked is never looked up, since a lookup carries data out too. */
#include "feature/net/linux/proxy/parts.h"

#include <errno.h>
#include <stdlib.h>

enum { NEXT_ADDRESS_MS = 3000, LAST_ADDRESS_MS = 30000 };

void connection_allow(struct connection *self, uint64_t milliseconds) {
  self->deadline = milliseconds ? uv_now(self->proxy->loop) + milliseconds : 0;
  proxy_wake(self->proxy, self->deadline);
}

void connection_close(struct connection *self) {
  struct proxy *proxy = self->proxy;
  *(self->previous ? &self->previous->next : &proxy->connections) = self->next;
  if (self->next) {
    self->next->previous = self->previous;
  }
  proxy->connection_count--;
  end_close(&self->client);
  end_close(&self->server);
  flow_release(proxy, &self->up);
  flow_release(proxy, &self->down);
  free(self);
  proxy_notice_departure(proxy);
}

static void give_up(struct connection *self, const char *cause) {
  cleanup_arena struct arena arena = proxy_scratch(self->proxy);
  dialect_reject(self, REJECT_UNREACHABLE,
                 text_format(&arena, "%s cannot be reached: %s", destination_text(&arena, &self->to), cause));
}

static void turn_away(struct connection *self, const struct ruling *ruling, const char *rule) {
  cleanup_arena struct arena arena = proxy_scratch(self->proxy);
  rule = rule ? rule : ruling_describe(&arena, ruling);
  refusal_tell(self->proxy, &self->to, ruling, rule);
  dialect_reject(self, REJECT_FORBIDDEN,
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
  } else if (dialect_grant(self)) {
    relay_start(self);
  } else {
    connection_close(self);
  }
}

static void dial_next(struct connection *self, int error) {
  struct proxy *proxy = self->proxy;
  self->state = DIALING;
  for (end_close(&self->server); self->tried < self->address_count; end_close(&self->server)) {
    struct destination to = {.address = self->addresses[self->tried++], .port = self->to.port};
    struct sockaddr_storage address;
    socklen_t size = socket_address(&to, &address);
    int fd = self->kind == DOOR_IN ? inside_socket(&proxy->inside, SOCK_STREAM, &to, false)
                                   : socket_for(SOCK_STREAM, &to, false);
    self->server = end_new(proxy->loop, fd, self);
    if (self->server && (connect(fd, (struct sockaddr *)&address, size) == 0 || errno == EINPROGRESS)) {
      connection_allow(self, self->tried < self->address_count ? NEXT_ADDRESS_MS : LAST_ADDRESS_MS);
      end_watch(self->server, UV_WRITABLE, on_dialed);
      return;
    }
    error = errno;
  }
  give_up(self, strerror(error));
}

static bool admits(const struct connection *self, const struct ruling *ruling) {
  return ruling->action == RULING_ALLOW || (ruling->action == RULING_ASK && self->approved);
}

void connection_resolved(struct connection *self, const struct address *addresses, size_t count, const char *error) {
  struct ruling ruling = {0};
  for (size_t i = 0; i < count; i++) {
    self->to.address = addresses[i];
    ruling = judge_rule(self->proxy->charter.judge, &self->to);
    if (admits(self, &ruling)) {
      self->addresses[self->address_count++] = addresses[i];
    }
  }
  if (self->address_count > 0) {
    dial_next(self, 0);
  } else if (count > 0) {
    turn_away(self, &ruling, NULL);
  } else {
    give_up(self, error);
  }
}

static void proceed(struct connection *self) {
  struct address asked_for = self->to.address;
  *self->to.name ? lookup_start(self) : connection_resolved(self, &asked_for, 1, NULL);
}

void connection_answered(struct connection *self, const char *refusal) {
  self->approved = !refusal;
  refusal ? turn_away(self, &(struct ruling){RULING_ASK, TIER_POLICY}, refusal) : proceed(self);
}

void connection_decide(struct connection *self) {
  struct ruling ruling = judge_rule(self->proxy->charter.judge, &self->to);
  connection_allow(self, 0);
  if (ruling.action == RULING_BLOCK) {
    turn_away(self, &ruling, NULL);
  } else if (ruling.action == RULING_ASK) {
    question_ask(self);
  } else {
    proceed(self);
  }
}

/* One that has no address yet is judged when it gets them. */
static bool is_still_permitted(const struct connection *self) {
  const struct charter *charter = &self->proxy->charter;
  struct destination to = self->to;
  if (self->kind != DOOR_PROXY) {
    return door_is_permitted(charter, self->kind, &to);
  }
  for (size_t i = 0; i < self->address_count; i++) {
    to.address = self->addresses[i];
    struct ruling ruling = judge_rule(charter->judge, &to);
    if (!admits(self, &ruling)) {
      return false;
    }
  }
  return true;
}

void connection_reconsider(struct connection *self) {
  struct ruling ruling = judge_rule(self->proxy->charter.judge, &self->to);
  if ((self->state == ASKING && ruling.action != RULING_ASK) || (self->state == QUEUED && !admits(self, &ruling))) {
    connection_decide(self);
  } else if (!is_still_permitted(self)) {
    connection_close(self);
  }
}

void connection_expire(struct connection *self) {
  if (self->state == READING) {
    dialect_reject(self, REJECT_SLOW, "the request did not arrive in time");
  } else if (self->state == DIALING) {
    dial_next(self, ETIMEDOUT);
  } else if (self->state == QUEUED || self->state == RESOLVING) {
    give_up(self, "looking the name up took too long");
  } else {
    connection_close(self);
  }
}

/* A server on "localhost" may listen on either of its addresses. */
static void follow_door(struct connection *self, const struct door *door) {
  static const struct address loopbacks[] = {{32, {127, 0, 0, 1}}, {128, {[15] = 1}}};
  self->to = door->to;
  if (self->to.address.bits) {
    self->addresses[self->address_count++] = self->to.address;
  } else {
    memcpy(self->addresses, loopbacks, sizeof loopbacks);
    self->address_count = COUNT_OF(loopbacks);
  }
  dial_next(self, 0);
}

void connection_accept(const struct door *door, int fd) {
  struct proxy *proxy = door->proxy;
  struct end *client = end_new(proxy->loop, fd, NULL);
  struct connection *self = client ? malloc(sizeof *self) : NULL;
  if (!self) {
    end_close(&client);
    return;
  }
  *self = (struct connection){.proxy = proxy,
                              .next = proxy->connections,
                              .kind = door->kind,
                              .id = ++proxy->last_id,
                              .client = client,
                              .up.pipe = {-1, -1},
                              .down.pipe = {-1, -1}};
  if (self->next) {
    self->next->previous = self;
  }
  client->owner = proxy->connections = self;
  proxy->connection_count++;
  door->kind == DOOR_PROXY ? dialect_listen(self) : follow_door(self, door);
}
