#include "feature/net/linux/proxy/session.h"

#include "config/json_read.h"
#include "os/descriptor.h"

#include <stdlib.h>

enum { CHUNK = 4096 };

void session_close(struct session *self) {
  exchange_release(&self->exchange);
  channel_close(&self->client);
  channel_close(&self->server);
  end_close(&self->ticket);
  arena_release(&self->arena);
  free(self);
}

void session_tell(struct session *self, enum order order, int number, const char *text) {
  (void)packet_send(&self->arena, self->ticket->fd, PACKET(.order = order, .number = number, .text = text));
}

ssize_t session_peek(struct session *self, const struct channel *channel, size_t most) {
  char chunk[CHUNK];
  size_t room = most - self->heard.length;
  ssize_t count = recv(channel->end->fd, chunk, room < CHUNK ? room : CHUNK, MSG_PEEK);
  if (count > 0) {
    buffer_append(&self->heard, chunk, (size_t)count);
  }
  return count;
}

bool session_consume(struct session *self, const struct channel *channel, size_t peeked, size_t length) {
  char chunk[CHUNK];
  size_t count = peeked - (self->heard.length - length);
  self->heard.length = length;
  return count == 0 || recv(channel->end->fd, chunk, count, 0) == (ssize_t)count;
}

static void on_leftovers(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  char discarded[CHUNK];
  (void)events;
  if (status < 0 || has_ended(recv(self->client.end->fd, discarded, sizeof discarded, 0))) {
    session_close(self);
  }
}

/* Closing with input unread would reset the connection, and the client might never see our last words. */
void session_part(struct session *self) {
  if (shutdown(self->client.end->fd, SHUT_WR) != 0) {
    session_close(self);
    return;
  }
  self->granted = true;
  channel_close(&self->server);
  session_tell(self, ORDER_PARTING, 0, NULL);
  end_watch(self->client.end, UV_READABLE, on_leftovers);
}

static void on_head_sent(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  (void)status, (void)events;
  if (!channel_flush(&self->server)) {
    dialect_reject(self, REJECT_UNREACHABLE, "the server closed the connection");
  } else if (channel_is_behind(&self->server)) {
    end_watch(self->server.end, UV_WRITABLE, on_head_sent);
  } else {
    session_tell(self, ORDER_RELAY, 0, NULL);
    session_close(self);
  }
}

void session_connected(struct session *self) {
  if (!dialect_grant(self)) {
    session_close(self);
  } else if (self->exchange.supplies.count > 0 || self->secure || self->exchange.to_upstream) {
    carry_start(self);
  } else {
    channel_write(&self->server, &self->head);
    on_head_sent(&self->server.end->poll, 0, 0);
  }
}

static void serve(struct session *self, const char *text, int server) {
  const struct value *terms = NULL;
  channel_close(&self->server);
  self->server.end = end_new(self->ticket->poll.loop, server, self);
  self->exchange = (struct exchange){&self->arena, self->to};
  if (!self->server.end || !json_read(&self->arena, text, &terms, NULL, &(struct failure){0}) ||
      !supplies_read(&self->arena, value_get_items(terms, "credentials"), &self->exchange.supplies)) {
    dialect_reject(self, REJECT_UNREACHABLE, "the proxy cannot take the connection");
    return;
  }
  self->upstream = value_get(terms, "upstream");
  self->upstream ? tunnel_start(self) : session_connected(self);
}

static void on_order(uv_poll_t *poll, int status, int events) {
  struct session *self = end_owner(poll);
  struct packet packet;
  ssize_t size = packet_receive(self->ticket->fd, &packet);
  (void)events;
  if (size > 0 && packet.order == ORDER_SERVE) {
    serve(self, packet.text, packet.fds[0]);
  } else if (size > 0 && !self->granted) {
    dialect_reject(self, (enum rejection)packet.number, packet.text);
  } else if (size > 0 || status < 0 || has_ended(size)) {
    session_close(self);
  }
}

void session_open(uv_loop_t *loop, const struct arena *model, int ticket, int client) {
  struct session *self = calloc(1, sizeof *self);
  if (!self) {
    descriptor_close(&ticket);
    descriptor_close(&client);
    return;
  }
  self->arena = arena_scratch(model);
  self->client.unsent.arena = self->server.unsent.arena = self->heard.arena = self->head.arena = &self->arena;
  self->ticket = end_new(loop, ticket, self);
  self->client.end = end_new(loop, client, self);
  if (!self->ticket || !self->client.end) {
    session_close(self);
    return;
  }
  end_watch(self->ticket, UV_READABLE, on_order);
  dialect_listen(self);
}
