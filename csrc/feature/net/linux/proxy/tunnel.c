/* Asking an upstream proxy for the destination, by CONNECT or in SOCKS5. */
#include "feature/net/linux/proxy/session.h"

#include "feature/net/linux/proxy/seal.h"
#include "feature/net/linux/proxy/socks.h"

enum { SOCKS_ANSWER = 2, OK = 200, REDIRECT = 300, PROXY_LOGIN = 407 };

static void on_answer(uv_poll_t *poll, int status, int events);

static void decline(struct session *self, const char *reason) {
  channel_close(&self->server);
  session_tell(self, ORDER_DECLINED, 0, reason);
}

/* It is short and the socket is new, so there is room. */
static void ask(struct session *self, struct buffer question, int awaited) {
  self->awaits = awaited;
  self->heard.length = 0;
  channel_write(&self->server, &question);
  if (!channel_flush(&self->server) || channel_is_behind(&self->server)) {
    decline(self, "closed the connection");
    return;
  }
  end_watch(self->server.end, UV_READABLE, on_answer);
}

static void succeed(struct session *self) {
  end_watch(self->server.end, 0, on_answer);
  session_connected(self);
}

static const char *basic_login(struct session *self) {
  const char *user = value_get_string(self->upstream, "user"), *password = value_get_string(self->upstream, "password");
  const char *login = user ? text_format(&self->arena, "%s:%s", user, password ? password : "") : NULL;
  return login ? base64_encode(&self->arena, login, strlen(login)) : NULL;
}

/* Only the number is passed on: a proxy's words may repeat its login. */
static void read_head(struct session *self, size_t peeked) {
  cleanup_arena struct arena arena = arena_scratch(&self->arena);
  struct message head = {&arena};
  message_begin(&head, false);
  size_t length = message_feed(&head, self->heard.bytes, self->heard.length);
  if (head.problem || !session_consume(self, &self->server, peeked, length)) {
    decline(self, "does not answer in HTTP");
  } else if (head.complete && head.status >= OK && head.status < REDIRECT) {
    succeed(self);
  } else if (head.complete) {
    decline(self, text_format(&arena, "answered %d%s", head.status,
                              head.status == PROXY_LOGIN ? ", and so wants another login; only Basic is spoken" : ""));
  }
}

static void read_socks(struct session *self, size_t peeked) {
  const unsigned char *answer = (unsigned char *)self->heard.bytes;
  const char *user = value_get_string(self->upstream, "user"), *password = value_get_string(self->upstream, "password");
  size_t length = self->awaits == AWAITS_REPLY ? socks_reply_length(answer, self->heard.length) : SOCKS_ANSWER;
  bool complete = self->heard.length >= length;
  if (!session_consume(self, &self->server, peeked, complete ? length : self->heard.length)) {
    decline(self, "closed the connection");
  } else if (!complete) {
    return;
  } else if (self->awaits != AWAITS_LOGIN && answer[0] != SOCKS_VERSION) {
    decline(self, "does not answer in SOCKS5");
  } else if (self->awaits == AWAITS_METHOD && answer[1] == SOCKS_PASSWORD && user) {
    ask(self, socks_write_login(&self->arena, user, password ? password : ""), AWAITS_LOGIN);
  } else if (answer[1] != 0) {
    decline(self, self->awaits == AWAITS_REPLY ? text_format(&self->arena, "answered with SOCKS error %u", answer[1])
                                               : "wants another login");
  } else if (self->awaits != AWAITS_REPLY) {
    ask(self, socks_write_request(&self->arena, &self->to), AWAITS_REPLY);
  } else {
    succeed(self);
  }
}

static void on_answer(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  ssize_t count = session_peek(self, &self->server, LONGEST_HEAD);
  (void)events;
  if (count > 0) {
    (self->awaits == AWAITS_HEAD ? read_head : read_socks)(self, (size_t)count);
  } else if (status < 0 || has_ended(count)) {
    decline(self, "closed the connection");
  }
}

void tunnel_start(struct session *self) {
  struct buffer question = {.arena = &self->arena};
  const char *login = basic_login(self), *place = destination_text(&self->arena, &self->to);
  if (value_get_boolean(self->upstream, "socks")) {
    ask(self, socks_write_greeting(&self->arena, login), AWAITS_METHOD);
  } else if (session_is_plain(self)) {
    self->exchange.to_upstream = true;
    self->exchange.upstream_login = login;
    session_connected(self);
  } else {
    buffer_add(&question, text_format(&self->arena, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", place, place));
    buffer_add(&question, login ? text_format(&self->arena, "Proxy-Authorization: Basic %s\r\n\r\n", login) : "\r\n");
    ask(self, question, AWAITS_HEAD);
  }
}
