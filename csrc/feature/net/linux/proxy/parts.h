/* What the proxy's files share. */
#pragma once

#include "feature/net/answers.h"
#include "feature/net/linux/tools.h"
#include "sandbox/sandbox.h"

#include <sys/resource.h>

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
  struct door *next;
  enum door_kind kind;
  struct destination to;
  struct end *end;
};

struct connection {
  struct proxy *proxy;
  struct connection *next, *previous;
  enum door_kind kind; /* of the door that it came by */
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

struct query {
  struct end *end; /* NULL for a free slot */
  const struct door *door;
  struct sockaddr_storage asker;
  socklen_t asker_size;
};

/* What a Plan asks of the proxy. It points into that Plan, and nothing else here does. */
struct charter {
  const struct plan *plan;
  const struct judge *judge;
  const char *answer_directories[ANSWER_PROJECT + 1];
  /* Under a filtered network: */
  const char *nft;
  struct resolvers resolvers;
  bool follows_resolvers;
};

struct firewall {
  struct end *log, *pasta_watch;
  char loaded[33]; /* a digest of the ruleset */
  struct pasta pasta;
  bool pasta_ended, resting;
  uint64_t rest_at; /* while the sandbox is idle, when pasta is stopped; else 0 */
};

struct proxy {
  struct sandbox *sandbox; /* NULL when it can have no use for a proxy */
  uv_loop_t *loop;
  uv_timer_t clock;
  uint64_t waking; /* when that is due; or 0 */
  struct charter charter;
  struct inside inside;
  struct firewall firewall;
  struct rlimit file_limit; /* as it was */
  bool raised;

  struct door *doors;
  struct connection *connections;
  size_t connection_count;
  uint64_t last_id;
  int spare_pipe[2];
  size_t pipe_count;

  struct process resolver; /* looks names up */
  struct end *lookups;
  size_t lookups_running;

  struct question *questions;
  struct told *told;

  struct query queries[MOST_QUERIES];
  size_t next_query;

  bool idle; /* no call is running */
  bool done; /* no process is left, and we are winding down */
  uint64_t last_moment;
};

/* end.c. end_new takes the descriptor even when it fails, and accepts -1. */
struct end *end_new(uv_loop_t *loop, int fd, void *owner);
void end_watch(struct end *end, int events, uv_poll_cb callback);
void end_close(struct end **end);
void *end_owner(const uv_poll_t *poll);

/* service.c */
/* Has deadlines looked at no later than this moment on the loop's clock. 0 is never. */
void proxy_wake(struct proxy *proxy, uint64_t moment);
void proxy_notice_departure(struct proxy *proxy);
static inline struct arena proxy_scratch(const struct proxy *proxy) {
  return arena_scratch(proxy->sandbox->arena);
}

/* charter.c */
bool charter_adopt(struct proxy *proxy, const struct plan *plan, struct failure *why);
void charter_renew_resolvers(struct proxy *proxy);

/* doors.c */
/* Opens what the charter adds to the one in force. */
bool doors_open(struct proxy *proxy, const struct charter *charter, struct failure *why);
/* Publishes the ports that are not yet, and notes those that are taken. */
void doors_publish(struct proxy *proxy);
/* Closes what is not wanted any more. */
void doors_tidy(struct proxy *proxy);
void doors_resume(const struct proxy *proxy);
bool door_is_permitted(const struct charter *charter, enum door_kind kind, const struct destination *to);

/* firewall.c */
bool firewall_follow(struct proxy *proxy, const struct charter *charter, struct failure *why);
bool firewall_connect(struct proxy *proxy, struct failure *why);
/* pasta takes 30 MB and wakes once a second, so a sandbox that has been idle for a while does without. */
void firewall_set_idle(struct proxy *proxy, bool idle);
void firewall_rest_if_due(struct proxy *proxy);
void firewall_take_refusals(struct proxy *proxy);
/* Tells of those, and of pasta's end. */
void firewall_report(struct proxy *proxy);
void firewall_stop_listening(struct proxy *proxy);

/* refusals.c */
/* The rule is in words of its own, or NULL for those of the ruling. */
void refusal_tell(struct proxy *proxy, const struct destination *to, const struct ruling *ruling, const char *rule);
void refusals_forget(struct proxy *proxy);

/* connection.c */
void connection_accept(const struct door *door, int fd);
void connection_close(struct connection *self);
void connection_allow(struct connection *self, uint64_t milliseconds);
void connection_expire(struct connection *self);
/* After the charter has changed. */
void connection_reconsider(struct connection *self);
/* Each carries on from one wait: for the request, the user's answer, the addresses. */
void connection_decide(struct connection *self);
void connection_answered(struct connection *self, const char *refusal); /* NULL allows it */
void connection_resolved(struct connection *self, const struct address *addresses, size_t count, const char *error);

/* dialect.c */
enum rejection { REJECT_MALFORMED, REJECT_SLOW, REJECT_FORBIDDEN, REJECT_UNREACHABLE };
void dialect_listen(struct connection *self);
bool dialect_grant(struct connection *self);
void dialect_reject(struct connection *self, enum rejection rejection, const char *reason);

/* relay.c */
void relay_start(struct connection *self);
void flow_release(struct proxy *proxy, struct flow *flow);
void relay_rest(struct proxy *proxy);

/* lookup.c */
void lookup_start(struct connection *self);
void lookups_stop(struct proxy *proxy);

/* questions.c */
void question_ask(struct connection *self);
void questions_hear(struct proxy *proxy, int number, const char *word);
/* Settles those that have expired, or that nobody waits for. */
void questions_review(struct proxy *proxy);
void questions_end_call(struct proxy *proxy);

/* dns.c */
void dns_serve(const struct door *door);
void dns_forget(const struct door *door);
