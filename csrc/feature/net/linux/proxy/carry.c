/* Moves an exchange's bytes between its two sockets. A side is read only while the other keeps up. */
#include "feature/net/linux/proxy/session.h"

#include "feature/net/linux/proxy/tls.h"

#include <openssl/ssl.h>

enum { CHUNK = 128 * 1024, TURN = 8 /* chunks, before other connections get theirs */ };

static char chunk[CHUNK];

static void on_ready(uv_poll_t *poll, int status, int events);

/* The client's handshake goes on even if the server's has failed, so that it can be told why. */
static bool shake(struct session *self) {
  bool client = channel_shake(&self->client), server = channel_shake(&self->server);
  cleanup_arena struct arena arena = arena_scratch(&self->arena);
  const char *place = destination_text(&arena, &self->to);
  if (self->client.problem && self->client.problem != channel_dropped) {
    session_tell(self, ORDER_NOTE, 0,
                 text_format(&arena,
                             "A program broke off TLS with %s (%s). The sandbox's proxy decrypts that host to put a "
                             "credential in, so programs have to trust the certificates in $SSL_CERT_FILE.",
                             place, self->client.problem));
  }
  if (self->client.problem) {
    return true;
  }
  if (client && self->server.problem) {
    long verdict = self->server.tls ? SSL_get_verify_result(self->server.tls) : X509_V_OK;
    bool is_unknown = verdict == X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY ||
                      verdict == X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN ||
                      verdict == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT;
    self->exchange.failure =
        text_format(&self->arena, "nothing was sent to %s, since TLS with it failed: %s%s", place, self->server.problem,
                    is_unknown ? ". If a company's authority signs it, the user can name that in SSL_CERT_FILE, at a "
                                 "path that commands cannot write"
                               : "");
  }
  if (client && server) {
    exchange_from_client(&self->exchange, buffer_text(&self->head), self->head.length);
  }
  return client && server;
}

static bool wants_client(const struct session *self) {
  return !self->exchange.finished && !channel_is_behind(&self->server) && self->exchange.early.length == 0;
}

static bool wants_server(const struct session *self) {
  return !self->exchange.finished && !self->exchange.failure && !channel_is_behind(&self->client);
}

/* Before the client has its refusal, upon which its call may end. */
static void tell_note(struct session *self) {
  if (self->exchange.note) {
    session_tell(self, ORDER_NOTE, 0, text_format(&self->arena, "The sandbox's proxy: %s.", self->exchange.note));
    self->exchange.note = NULL;
  }
}

/* Returns whether there may be more to read, as there may be within TLS on a side that has just been let go on. */
static bool step(struct session *self) {
  struct exchange *exchange = &self->exchange;
  bool reads_client = wants_client(self);
  size_t up = reads_client ? channel_read(&self->client, chunk, sizeof chunk) : 0;
  exchange_from_client(exchange, chunk, up);
  bool reads_server = wants_server(self);
  size_t down = reads_server ? channel_read(&self->server, chunk, sizeof chunk) : 0;
  exchange_from_server(exchange, chunk, down);
  if (self->server.closed && !exchange->failure) {
    exchange_server_closed(exchange, !self->server.problem);
  }
  tell_note(self);
  channel_write(&self->server, &exchange->to_server);
  channel_write(&self->client, &exchange->to_client);
  exchange->finished |= self->client.closed;
  if (exchange->finished && !self->concluded && !exchange->cut_short) {
    channel_conclude(&self->client);
  }
  self->concluded = exchange->finished;
  (void)channel_flush(&self->server); /* its answer may say why it has stopped reading */
  exchange->finished |= !channel_flush(&self->client);
  return up > 0 || down > 0 || (!reads_client && wants_client(self)) || (!reads_server && wants_server(self));
}

static void watch(const struct channel *channel, bool reads, bool goes_on) {
  end_watch(channel->end,
            (reads && !channel->closed ? UV_READABLE : 0) | (goes_on || channel_is_behind(channel) ? UV_WRITABLE : 0),
            on_ready);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  (void)status, (void)events;
  if (!self->shaken && (self->shaken = shake(self))) {
    session_tell(self, ORDER_CARRYING, 0, NULL); /* until which the gateway's deadline holds */
  }
  bool heard = channel_flush(&self->client), more = self->shaken;
  (void)channel_flush(&self->server); /* reading tells */
  for (int turn = 0; more && turn < TURN; turn++) {
    more = step(self);
  }
  bool delivers = self->client.closed && channel_is_behind(&self->server);
  if (!heard) {
    session_close(self);
  } else if (!self->shaken) {
    watch(&self->client, self->client.tls && !SSL_is_init_finished(self->client.tls), false);
    watch(&self->server, self->server.tls && !SSL_is_init_finished(self->server.tls), false);
  } else if (self->exchange.finished && !channel_is_behind(&self->client) && !delivers) {
    session_part(self);
  } else {
    /* TLS may hold bytes that no socket would announce, so a turn that was cut short asks for another. */
    watch(&self->client, wants_client(self), more);
    watch(&self->server, wants_server(self), more);
  }
}

void carry_start(struct session *self) {
  bool decrypts = self->speaks != SPEAKS_HTTP && self->exchange.supplies.count > 0;
  exchange_begin(&self->exchange);
  if ((decrypts && !channel_secure(&self->client, tls_impersonate(&self->arena, &self->to))) ||
      ((self->secure || self->exchange.supplies.count > 0) &&
       !channel_secure(&self->server, tls_approach(&self->to)))) {
    session_close(self);
    return;
  }
  on_ready(&self->client.end->poll, 0, 0);
}
