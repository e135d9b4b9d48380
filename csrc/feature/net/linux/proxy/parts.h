/* What the proxy's files share. */
#pragma once

#include "feature/net/answers.h"
#include "feature/net/linux/tools.h"
#include "sandbox/sandbox.h"

enum { MOST_ADDRESSES = 8, MOST_QUERIES = 64 };

/* A watched socket. It outlives its owner by a turn of the loop. */
struct end {
  uv_poll_t poll;
  int fd, events;
  void *owner;
};

/* One direction of a connection. It holds a pipe only while its receiver is behind. */
struct flow {
  char *prelude; /* sent first; from malloc */
  size_t prelude_length, prelude_sent;
  int pipe[2];
  size_t waiting;
  bool done;
};

enum door_kind { DOOR_PROXY, DOOR_OUT, DOOR_IN, DOOR_DNS };

/* A listening socket, and for all but the proxy's, where it leads. */
struct door {
  struct proxy *proxy;
  enum door_kind kind;
  struct destination to;
  struct end *end;
};

struct connection {
  struct proxy *proxy;
  struct connection *next, *previous;
  const struct door *door;
  enum { READING, ASKING, QUEUED, RESOLVING, DIALING, RELAYING, REFUSING } state;
  enum { SPEAKS_NOTHING, SPEAKS_HTTP, SPEAKS_CONNECT, SPEAKS_SOCKS } speaks;
  uint64_t id, deadline; /* on the loop's clock; 0 for none */
  struct end *client, *server;
  struct flow up, down; /* from the client, and to it. While reading, up's prelude collects the request */
  bool greeted, approved;
  struct destination to;
  struct address addresses[MOST_ADDRESSES];
  size_t address_count, tried;
};

struct question {
  const char *target;
  uint64_t deadline; /* 0 once it is settled */
  bool allowed;
};

struct query {
  struct end *end; /* NULL for a free slot */
  const struct door *door;
  struct sockaddr_storage asker;
  socklen_t asker_size;
};

struct proxy {
  const struct plan *plan;
  struct sandbox *sandbox; /* NULL when the Plan needs no proxy */
  uv_loop_t *loop;
  uv_timer_t clock;
  const struct judge *judge;
  struct inside inside;
  struct tools tools;

  LIST(struct door *) doors;
  struct connection *connections;
  size_t connection_count;
  uint64_t last_id;
  int spare_pipe[2];
  size_t pipe_count;

  struct end *lookups;
  int lookups_reply;
  size_t lookups_running;

  LIST(struct question) questions;
  struct strings answer_directories;

  struct query queries[MOST_QUERIES];
  size_t next_query;

  bool done; /* the command is, and we are winding down */
  uint64_t last_moment;
};

/* end.c. end_new takes the descriptor even when it fails, and accepts -1. */
struct end *end_new(uv_loop_t *loop, int fd, void *owner);
void end_watch(struct end *end, int events, uv_poll_cb callback);
void end_close(struct end **end);
void *end_owner(const uv_poll_t *poll);

/* proxy.c */
void proxy_record(struct proxy *proxy, const struct destination *to, const char *rule, const char *cure);
void proxy_notice_departure(struct proxy *proxy);
static inline struct arena proxy_scratch(const struct proxy *proxy) {
  return arena_scratch(proxy->plan->arena);
}

/* connection.c */
void connection_accept(const struct door *door, int fd);
void connection_close(struct connection *self);
void connection_allow(struct connection *self, uint64_t milliseconds);
void connection_expire(struct connection *self);
/* Each carries on from one wait: for the request, the user's answer, the addresses. */
void connection_decide(struct connection *self);
void connection_answered(struct connection *self, bool allowed, const char *rule);
void connection_resolved(struct connection *self, const struct address *addresses, size_t count, const char *error);

/* dialect.c */
enum rejection { REJECT_MALFORMED, REJECT_SLOW, REJECT_FORBIDDEN, REJECT_UNREACHABLE };
void dialect_listen(struct connection *self);
bool dialect_grant(struct connection *self);
void dialect_reject(struct connection *self, enum rejection rejection, const char *reason);

/* relay.c */
void relay_start(struct connection *self);
void flow_release(struct proxy *proxy, struct flow *flow);

/* lookup.c */
void lookup_start(struct connection *self);

/* questions.c */
void question_ask(struct connection *self);
void proxy_hear(void *state, int number, const char *answer);
void questions_expire(struct proxy *proxy);

/* dns.c */
void dns_serve(const struct door *door);
