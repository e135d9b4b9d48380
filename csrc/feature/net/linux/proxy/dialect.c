/* Talking to a client of the proxy, in HTTP or SOCKS5. Its first byte tells which. */
#include "feature/net/linux/proxy/session.h"

#include "feature/net/linux/proxy/http.h"
#include "feature/net/linux/proxy/socks.h"

static const struct {
  const char *status;
  enum socks_reply socks;
} rejections[REJECTION_COUNT] = {
    [REJECT_MALFORMED] = {"400 Bad Request", SOCKS_FAILURE},
    [REJECT_SLOW] = {"408 Request Timeout", SOCKS_FAILURE},
    [REJECT_FORBIDDEN] = {"403 Forbidden", SOCKS_NOT_ALLOWED},
    [REJECT_UNREACHABLE] = {"502 Bad Gateway", SOCKS_UNREACHABLE},
};

/* Our replies are short and come first, so the socket always has room. */
static bool say(const struct session *self, const void *bytes, size_t length) {
  return send(self->client.end->fd, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static bool say_socks(const struct session *self, enum socks_reply reply) {
  const unsigned char message[10] = {SOCKS_VERSION, (unsigned char)reply, 0, SOCKS_IPV4};
  return say(self, message, sizeof message);
}

static void bid_farewell(struct session *self, bool heard) {
  heard ? session_part(self) : session_close(self);
}

void dialect_reject(struct session *self, enum rejection rejection, const char *reason) {
  if (self->speaks == SPEAKS_NOTHING || self->speaks == SPEAKS_SOCKS) {
    bid_farewell(self, self->greeted && say_socks(self, rejections[rejection].socks));
    return;
  }
  const char *reply = http_refusal(&self->arena, rejections[rejection].status, reason);
  bid_farewell(self, say(self, reply, strlen(reply)));
}

bool dialect_grant(struct session *self) {
  static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
  self->granted = true;
  return self->speaks == SPEAKS_SOCKS     ? say_socks(self, SOCKS_GRANTED)
         : self->speaks == SPEAKS_CONNECT ? say(self, established, strlen(established))
                                          : true;
}

static void on_request(uv_poll_t *poll, int status, int events);

/* `to` is NULL while the request is not complete. */
static void take_request(struct session *self, size_t peeked, const struct destination *to, size_t length) {
  if (!session_consume(self, &self->client, peeked, to ? length : self->heard.length)) {
    session_close(self);
    return;
  }
  end_watch(self->client.end, to ? 0 : UV_READABLE, on_request); /* libuv stops watching after a reset */
  if (to) {
    self->to = *to;
    session_tell(self, ORDER_WANTS, session_is_plain(self), destination_text(&self->arena, to));
  }
}

static void read_http(struct session *self, size_t peeked) {
  cleanup_arena struct arena arena = arena_scratch(&self->arena);
  struct http_request request = http_parse(&arena, self->heard.bytes, self->heard.length);
  self->speaks = request.tunnel ? SPEAKS_CONNECT : SPEAKS_HTTP;
  self->secure = request.secure;
  if (request.problem) {
    dialect_reject(self, REJECT_MALFORMED, request.problem);
    return;
  }
  buffer_append(&self->head, buffer_text(&request.forwarded), request.forwarded.length);
  take_request(self, peeked, request.complete ? &request.to : NULL, request.length);
}

static void read_socks(struct session *self, size_t peeked) {
  struct socks_request request = socks_parse((unsigned char *)self->heard.bytes, self->heard.length);
  const unsigned char choice[] = {SOCKS_VERSION, request.stage == SOCKS_UNACCEPTABLE ? SOCKS_NO_METHOD : 0};
  self->speaks = SPEAKS_SOCKS;
  if (request.stage != SOCKS_GREETING) {
    self->greeted = self->greeted || say(self, choice, sizeof choice);
  }
  if (request.stage != SOCKS_GREETING && (!self->greeted || request.stage == SOCKS_UNACCEPTABLE)) {
    bid_farewell(self, self->greeted);
  } else if (request.stage == SOCKS_REFUSED) {
    bid_farewell(self, say_socks(self, request.refusal));
  } else {
    take_request(self, peeked, request.stage == SOCKS_COMPLETE ? &request.to : NULL, request.length);
  }
}

static void on_request(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  ssize_t count = session_peek(self, &self->client, LONGEST_HEAD);
  (void)events;
  if (count > 0) {
    (*self->heard.bytes == SOCKS_VERSION ? read_socks : read_http)(self, (size_t)count);
  } else if (status < 0 || has_ended(count)) {
    session_close(self);
  }
}

void dialect_listen(struct session *self) {
  end_watch(self->client.end, UV_READABLE, on_request);
}
