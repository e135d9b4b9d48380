/* Talking to a client of the proxy, in HTTP or SOCKS5. Its first byte tells which. */
#include "feature/net/linux/proxy/parts.h"

#include "feature/net/linux/proxy/http.h"
#include "feature/net/socks.h"

#include <errno.h>
#include <stdlib.h>

enum { REQUEST_MS = 5000, FAREWELL_MS = 2000, CHUNK = 4096 };

static const struct {
  const char *status;
  enum socks_reply socks;
} rejections[] = {
    [REJECT_MALFORMED] = {"400 Bad Request", SOCKS_FAILURE},
    [REJECT_SLOW] = {"408 Request Timeout", SOCKS_FAILURE},
    [REJECT_FORBIDDEN] = {"403 Forbidden", SOCKS_NOT_ALLOWED},
    [REJECT_UNREACHABLE] = {"502 Bad Gateway", SOCKS_UNREACHABLE},
};

/* Our replies are short and come first, so the socket always has room. */
static bool say(const struct connection *self, const void *bytes, size_t length) {
  return send(self->client->fd, bytes, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static bool say_socks(const struct connection *self, enum socks_reply reply) {
  const unsigned char message[10] = {SOCKS_VERSION, (unsigned char)reply, 0, 1};
  return say(self, message, sizeof message);
}

static bool has_ended(ssize_t count) {
  return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

static void on_leftovers(uv_poll_t *poll, int status, int events) {
  struct connection *self = end_owner(poll);
  char discarded[CHUNK];
  (void)events;
  if (status < 0 || has_ended(recv(self->client->fd, discarded, sizeof discarded, 0))) {
    connection_close(self);
  }
}

/* Closing with input unread would reset the connection, and the client might never see why. */
static void bid_farewell(struct connection *self, bool heard) {
  if (!heard || self->proxy->done || shutdown(self->client->fd, SHUT_WR) != 0) {
    connection_close(self);
    return;
  }
  self->state = REFUSING;
  end_close(&self->server);
  flow_release(self->proxy, &self->up);
  connection_allow(self, FAREWELL_MS);
  end_watch(self->client, UV_READABLE, on_leftovers);
}

void dialect_reject(struct connection *self, enum rejection rejection, const char *reason) {
  if (self->speaks == SPEAKS_NOTHING || self->speaks == SPEAKS_SOCKS) {
    bid_farewell(self, self->greeted && say_socks(self, rejections[rejection].socks));
    return;
  }
  cleanup_arena struct arena arena = proxy_scratch(self->proxy);
  const char *body = text_format(&arena, "flemma-sandbox: %s\n", reason);
  /* After CONNECT, clients show the status line and drop the body. */
  const char *reply = text_format(
      &arena, "HTTP/1.1 %s: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
      rejections[rejection].status, reason, strlen(body), body);
  bid_farewell(self, say(self, reply, strlen(reply)));
}

bool dialect_grant(struct connection *self) {
  static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
  return self->speaks == SPEAKS_SOCKS     ? say_socks(self, SOCKS_GRANTED)
         : self->speaks == SPEAKS_CONNECT ? say(self, established, strlen(established))
                                          : true;
}

/* Replaces the request with what the server is to get for it, keeping whatever the client sent after. */
static void take_request(struct connection *self, const struct destination *to, size_t length,
                         const struct buffer *head) {
  struct flow *up = &self->up;
  size_t rest = up->prelude_length - length, total = head->length + rest;
  char *prelude = total > 0 ? malloc(total) : NULL;
  if (prelude) {
    memcpy(prelude, buffer_text(head), head->length);
    memcpy(prelude + head->length, up->prelude + length, rest);
  }
  free(up->prelude);
  up->prelude = prelude;
  up->prelude_length = total;
  self->to = *to;
  end_watch(self->client, 0, on_leftovers);
  total > 0 && !prelude ? connection_close(self) : connection_decide(self);
}

static void read_http(struct connection *self) {
  cleanup_arena struct arena arena = proxy_scratch(self->proxy);
  struct http_request request = http_parse(&arena, self->up.prelude, self->up.prelude_length);
  self->speaks = request.tunnel ? SPEAKS_CONNECT : SPEAKS_HTTP;
  if (request.problem) {
    dialect_reject(self, REJECT_MALFORMED, request.problem);
  } else if (request.complete) {
    take_request(self, &request.to, request.length, &request.forwarded);
  }
}

static void read_socks(struct connection *self) {
  struct socks_request request = socks_parse((unsigned char *)self->up.prelude, self->up.prelude_length);
  const unsigned char choice[] = {SOCKS_VERSION, request.stage == SOCKS_UNACCEPTABLE ? SOCKS_NO_METHOD : 0};
  self->speaks = SPEAKS_SOCKS;
  if (request.stage == SOCKS_GREETING) {
    return;
  }
  self->greeted = self->greeted || say(self, choice, sizeof choice);
  if (!self->greeted || request.stage == SOCKS_UNACCEPTABLE) {
    bid_farewell(self, self->greeted);
  } else if (request.stage == SOCKS_REFUSED) {
    bid_farewell(self, say_socks(self, request.refusal));
  } else if (request.stage == SOCKS_COMPLETE) {
    take_request(self, &request.to, request.length, &(struct buffer){0});
  }
}

static void on_request(uv_poll_t *poll, int status, int events) {
  struct connection *self = end_owner(poll);
  struct flow *up = &self->up;
  char chunk[CHUNK];
  size_t room = LONGEST_HEAD - up->prelude_length;
  ssize_t count = recv(self->client->fd, chunk, room < CHUNK ? room : CHUNK, 0);
  char *grown = count > 0 ? realloc(up->prelude, up->prelude_length + (size_t)count) : NULL;
  (void)events;
  if (grown) {
    memcpy(grown + up->prelude_length, chunk, (size_t)count);
    up->prelude = grown;
    up->prelude_length += (size_t)count;
    if (status < 0) { /* the client has reset it, and libuv has stopped watching */
      end_watch(self->client, UV_READABLE, on_request);
    }
    *grown == SOCKS_VERSION ? read_socks(self) : read_http(self);
  } else if (count > 0 || has_ended(count)) {
    connection_close(self);
  }
}

void dialect_listen(struct connection *self) {
  self->state = READING;
  connection_allow(self, REQUEST_MS);
  end_watch(self->client, UV_READABLE, on_request);
}
