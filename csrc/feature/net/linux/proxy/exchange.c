#include "feature/net/linux/proxy/exchange.h"

#include "feature/net/linux/proxy/http.h"
#include "feature/net/linux/proxy/issuer.h"

#include <strings.h>

enum {
  SWITCHING = 101,
  OK = 200,
  NO_CONTENT = 204,
  REDIRECT = 300,
  NOT_MODIFIED = 304,
  LOGIN = 401,
  PROXY_LOGIN = 407
};

static const char bad_gateway[] = "502 Bad Gateway", bad_request[] = "400 Bad Request";

/* Returns false, which stops the parser. */
static bool refuse(struct exchange *self, const char *status, const char *reason) {
  struct round *round = &self->round;
  if (!self->finished) {
    self->cut_short = round->answering;
    buffer_add(&self->to_client,
               round->answering || round->answered ? "" : http_refusal(&round->arena, status, reason));
    self->finished = true;
  }
  return false;
}

static bool refuse_and_note(struct exchange *self, const char *status, const char *reason) {
  self->note = text_copy(self->arena, reason);
  return refuse(self, status, reason);
}

static const char *place(struct exchange *self) {
  return destination_text(&self->round.arena, &self->to);
}

/* One server may answer for many sites, so the name in the request has to be the one that was verified. */
static bool names_destination(const struct exchange *self, const struct message *request) {
  size_t count = 0;
  list_each(header, &request->headers) {
    struct destination named = {0};
    if (strcasecmp(header->name, "Host") != 0) {
      continue;
    }
    bool valid = destination_parse(header->value, &named);
    named.port = named.port ? named.port : self->to.port;
    if (!valid || !destination_equal(&named, &self->to) || ++count > 1) {
      return false;
    }
  }
  return count == 1;
}

static bool wants_websocket(const struct message *request) {
  const char *protocol = message_get(request, "Upgrade");
  return request->upgrade && protocol && strcasecmp(protocol, "websocket") == 0;
}

/* Both can change where a server takes the body to end: a front end removes each header that Connection names. */
static void make_framing_plain(const struct exchange *self, struct message *request) {
  const char *expected = message_get(request, "Expect");
  message_drop(request, WORDS("Expect"));
  if (expected && strcasecmp(expected, "100-continue") == 0) {
    message_set(request, "Expect", "100-continue");
  }
  if (wants_websocket(request)) {
    message_set(request, "Connection", self->to_upstream ? "Upgrade, close" : "Upgrade");
  } else if (self->to_upstream || message_get(request, "Connection")) {
    message_set(request, "Connection", request->keeps_alive && !self->to_upstream ? "keep-alive" : "close");
  }
}

/* Whatever comes back has to be readable, or it could not be scrubbed. */
static void adjust_headers(struct exchange *self, struct message *request) {
  make_framing_plain(self, request);
  if (!wants_websocket(request)) {
    message_drop(request, WORDS("Upgrade", "HTTP2-Settings"));
  }
  message_drop(request, WORDS("Proxy-Authorization", "Proxy-Connection", "Sec-WebSocket-Extensions", "TE", "Trailer"));
  if (self->supplies.count > 0) {
    message_drop(request, WORDS("X-Forwarded-Host", "X-Host", "Forwarded"));
    message_set(request, "Accept-Encoding", "identity");
  }
  if (self->upstream_login) {
    scrubber_add_base64(&self->round.scrubber, self->upstream_login);
    message_set(request, "Proxy-Authorization", text_format(request->arena, "Basic %s", self->upstream_login));
  }
}

static void send_head(struct exchange *self, const struct message *request) {
  const char *host = self->to.port == HTTP_PORT ? message_get(request, "Host") : place(self);
  const char *origin = self->to_upstream ? text_format(request->arena, "http://%s", host) : "";
  buffer_add(&self->to_server, text_format(request->arena, "%s %s%s HTTP/1.%u", request->method, origin,
                                           request->target, request->minor_version));
  message_write_headers(request, &self->to_server);
  self->round.sent = true;
}

static bool on_request(void *owner, struct message *request) {
  struct exchange *self = owner;
  struct round *round = &self->round;
  if (self->failure) {
    return refuse_and_note(self, bad_gateway, self->failure);
  }
  if (*request->target != '/' || text_equal(request->method, "CONNECT")) {
    return refuse(self, bad_request, "within a tunnel, a request has to name a path");
  }
  if (!names_destination(self, request)) {
    return refuse_and_note(
        self, "421 Misdirected Request",
        text_format(&round->arena, "a request to %s needs one Host header that names it", place(self)));
  }
  if (self->upstream_login && text_equal(request->method, "TRACE")) {
    return refuse(self, "403 Forbidden", "TRACE would send the upstream proxy's login back");
  }
  round->swap = swap_request(&self->supplies, &self->to, request, &round->scrubber);
  if (round->swap.status) {
    return refuse_and_note(self, round->swap.status, round->swap.reason);
  }
  adjust_headers(self, request);
  if (round->swap.issuer) {
    buffer_add(&self->to_client, message_get(request, "Expect") ? "HTTP/1.1 100 Continue\r\n\r\n" : "");
    message_drop(request, WORDS("Expect", "Range", "Upgrade"));
  } else {
    send_head(self, request);
  }
  return true;
}

static bool collect(struct exchange *self, const char *bytes, size_t length) {
  buffer_append(&self->round.body, bytes, length);
  return self->round.body.length <= LARGEST_TOKEN_BODY ||
         refuse(self, bad_gateway, "a request for tokens, and its answer, can each be 1 MB at most");
}

static bool on_request_body(void *owner, const char *bytes, size_t length) {
  struct exchange *self = owner;
  if (self->round.swap.issuer) {
    return collect(self, bytes, length);
  }
  message_write_body(&self->round.request, bytes, length, &self->to_server);
  return true;
}

static void frame_by_length(struct message *message, size_t length) {
  message_drop(message, WORDS("Transfer-Encoding"));
  message_set(message, "Content-Length", text_format(message->arena, "%zu", length));
}

static void end_request(struct exchange *self) {
  struct round *round = &self->round;
  if (!round->swap.issuer) {
    message_write_end(&round->request, &self->to_server);
    return;
  }
  if (round->swap.opens_body) {
    issuer_open_request(round->swap.issuer->sealing_key, &round->body, &round->scrubber);
  }
  frame_by_length(&round->request, round->body.length);
  send_head(self, &round->request);
  buffer_append(&self->to_server, buffer_text(&round->body), round->body.length);
  round->body = (struct buffer){.arena = &round->arena};
}

static void answer_head(struct exchange *self, struct message *response) {
  size_t start = self->to_client.length;
  message_drop(response, WORDS("Alt-Svc", "Trailer")); /* HTTP/3 would go around us */
  if (self->round.last) {
    message_set(response, "Connection", "close");
  }
  buffer_add(&self->to_client, text_format(response->arena, "HTTP/1.%u %03d %s", response->minor_version,
                                           response->status, response->target));
  message_write_headers(response, &self->to_client);
  scrub(&self->round.scrubber, self->to_client.bytes + start, self->to_client.length - start);
  self->round.answering = response->status >= OK || response->status == SWITCHING;
}

static bool is_encoded(const struct message *response) {
  list_each(header, &response->headers) {
    if (strcasecmp(header->name, "Content-Encoding") == 0 && *header->value &&
        strcasecmp(header->value, "identity") != 0) {
      return true;
    }
  }
  return false;
}

static bool is_collected(const struct round *round) {
  return round->swap.issuer && !round->response.bodiless;
}

/* A server that leaves a body unread takes it for the start of the next request, whose key would then go wherever that
 * body says, and whose answer would come out of turn. An upstream may pass all but the first request on unread, login
 * included. And a key that is refused may have expired, whereas a new connection gets the latest. */
static bool must_be_last(const struct exchange *self, int status) {
  const struct round *round = &self->round;
  bool was_read = status < REDIRECT && !round->swap.has_rules &&
                  text_index(WORDS("POST", "PUT", "PATCH"), round->request.method) >= 0;
  return (round->request.has_body && !was_read) || self->to_upstream || round->swap.issuer ||
         (round->swap.used && status == LOGIN);
}

static bool on_response(void *owner, struct message *response) {
  struct exchange *self = owner;
  struct round *round = &self->round;
  int status = response->status;
  response->bodiless =
      status < OK || status == NO_CONTENT || status == NOT_MODIFIED || text_equal(round->request.method, "HEAD");
  if (status == SWITCHING && !(wants_websocket(&round->request) && round->request.complete)) {
    return refuse(self, bad_gateway, "the server switched protocols unasked");
  }
  if (status == PROXY_LOGIN && self->to_upstream) {
    return refuse_and_note(self, bad_gateway,
                           "the upstream proxy answered 407; check the login in HTTP_PROXY on the host");
  }
  if ((round->swap.used || round->swap.issuer) && !response->bodiless && is_encoded(response)) {
    return refuse_and_note(
        self, bad_gateway,
        text_format(&round->arena, "%s compressed its answer unasked, so it could not be searched for the credential",
                    place(self)));
  }
  round->last = status >= OK && must_be_last(self, status);
  if (!is_collected(round)) {
    answer_head(self, response);
  }
  return true;
}

static void pass_body(struct exchange *self, const char *bytes, size_t length, bool last) {
  struct round *round = &self->round;
  size_t ready = scrubber_feed(&round->scrubber, bytes, length, last);
  message_write_body(&round->response, round->scrubber.text.bytes, ready, &self->to_client);
}

static bool on_response_body(void *owner, const char *bytes, size_t length) {
  struct exchange *self = owner;
  if (is_collected(&self->round)) {
    return collect(self, bytes, length);
  }
  pass_body(self, bytes, length, false);
  return true;
}

static void answer_with_tokens(struct exchange *self) {
  struct round *round = &self->round;
  if (!issuer_seal_response(round->swap.issuer->sealing_key, &round->body) && round->body.length > 0 &&
      round->response.status < REDIRECT) {
    (void)refuse_and_note(
        self, bad_gateway,
        text_format(&round->arena, "%s did not issue its tokens as JSON, so they could not be sealed", place(self)));
    return;
  }
  frame_by_length(&round->response, round->body.length);
  round->response.chunked = false;
  answer_head(self, &round->response);
  pass_body(self, buffer_text(&round->body), round->body.length, true);
}

static void await_response(struct exchange *self) {
  self->round.response = (struct message){&self->round.arena, on_response, on_response_body, self};
  message_begin(&self->round.response, false);
}

static void begin_round(struct exchange *self) {
  struct round *round = &self->round;
  arena_release(&round->arena);
  *round = (struct round){.arena = arena_scratch(self->arena),
                          .request = {&round->arena, on_request, on_request_body, self}};
  round->body.arena = round->scrubber.text.arena = &round->arena;
  message_begin(&round->request, true);
  await_response(self);
}

/* A server may accept a request before it has read it all. One that has refused it wants no more. */
static void end_round(struct exchange *self) {
  const struct round *round = &self->round;
  if (round->answered && (round->request.complete || round->response.status >= REDIRECT)) {
    self->finished |= round->last;
    begin_round(self);
  }
}

/* Returns how many bytes it has taken. */
static size_t take_request(struct exchange *self, const char *bytes, size_t length) {
  struct message *request = &self->round.request;
  if (self->round.upgraded) {
    buffer_append(&self->to_server, bytes, length);
    return length;
  }
  if (request->complete) {
    return 0;
  }
  size_t used = message_feed(request, bytes, length);
  if (request->problem) {
    (void)refuse(self, bad_request, request->problem);
  } else if (request->complete) {
    end_request(self);
    end_round(self);
  }
  return used;
}

static void take_early(struct exchange *self) {
  struct buffer *early = &self->early;
  for (size_t used; early->length > 0 && !self->finished && (used = take_request(self, early->bytes, early->length));) {
    early->length -= used;
    memmove(early->bytes, early->bytes + used, early->length);
  }
}

static void end_response(struct exchange *self) {
  enum { MOST_INTERIM_BYTES = 1 << 20 };
  struct round *round = &self->round;
  if (round->response.status == SWITCHING) {
    round->upgraded = true;
  } else if (round->response.status < OK) {
    await_response(self);
    (void)(round->arena.size < MOST_INTERIM_BYTES || refuse(self, bad_gateway, "the server never came to its answer"));
  } else {
    is_collected(round) ? answer_with_tokens(self) : pass_body(self, "", 0, true);
    if (!self->finished) {
      message_write_end(&round->response, &self->to_client);
    }
    round->answered = true;
    round->answering = false;
    end_round(self);
  }
}

void exchange_begin(struct exchange *self) {
  self->to_server.arena = self->to_client.arena = self->early.arena = self->arena;
  begin_round(self);
}

void exchange_release(struct exchange *self) {
  arena_release(&self->round.arena);
}

void exchange_from_client(struct exchange *self, const char *bytes, size_t length) {
  size_t used = self->finished ? length : self->early.length > 0 ? 0 : take_request(self, bytes, length);
  buffer_append(&self->early, bytes + used, length - used);
  take_early(self);
}

void exchange_from_server(struct exchange *self, const char *bytes, size_t length) {
  struct round *round = &self->round;
  while (length > 0 && !self->finished) {
    if (!round->sent || round->answered) { /* nobody has asked for these */
      self->finished = true;
      return;
    }
    if (round->upgraded) {
      self->finished = !websocket_pass(&round->websocket, &round->scrubber, bytes, length, &self->to_client);
      break;
    }
    size_t used = message_feed(&round->response, bytes, length);
    bytes += used;
    length -= used;
    if (round->response.problem) {
      (void)refuse(self, bad_gateway,
                   text_format(&round->arena, "%s sent no valid response: %s", place(self), round->response.problem));
    } else if (round->response.complete) {
      end_response(self);
    }
  }
  take_early(self);
}

/* With no answer begun, the client sees a closed connection too, and knows itself whether to try again. */
void exchange_server_closed(struct exchange *self, bool cleanly) {
  struct round *round = &self->round;
  if (cleanly && round->sent && !round->upgraded && !round->answered && !self->finished) {
    message_finish(&round->response);
    if (round->response.complete) {
      end_response(self);
    }
  }
  self->cut_short |= !self->finished && round->answering && !round->upgraded;
  self->finished = true;
}
