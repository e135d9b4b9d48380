/* What the gateway's files share. */
#pragma once

#include "feature/net/answers.h"
#include "feature/net/linux/end.h"
#include "feature/net/linux/packet.h"
#include "feature/net/linux/tools.h"
#include "plan/upstream.h"
#include "sandbox/sandbox.h"

#include <sys/resource.h>

enum { MOST_ADDRESSES = 8, MOST_QUERIES = 64 };

/* One direction of a connection. It holds a pipe only while its receiver is behind. */
struct flow {
  int pipe[2];
  size_t waiting;
  bool done;
};

enum door_kind { DOOR_PROXY, DOOR_OUT, DOOR_IN, DOOR_DNS };

/* A listening socket, and for all but the proxy's, where it leads. */
struct door {
  struct gateway *gateway;
  struct door *next;
  enum door_kind kind;
  struct destination to;
  struct end *end;
};

struct connection {
  struct gateway *gateway;
  struct connection *next, *previous;
  enum door_kind kind; /* of the door that it came by */
  /* From OFFERED on, the proxy has had the server's socket. */
  enum { READING, ASKING, FETCHING, QUEUED, RESOLVING, DIALING, OFFERED, CARRIED, RELAYING, REFUSING } state;
  enum { DIRECT, BEFORE_UPSTREAM, THROUGH_UPSTREAM } route; /* in the second, its name is looked up only to be judged */
  uint64_t id, deadline;                                    /* on the loop's clock; 0 for none */
  struct end *client, *server, *ticket;
  struct flow up, down;                     /* from the client, and to it */
  bool plain, approved;                     /* plain: for HTTP without TLS */
  struct destination to, peer;              /* the peer is dialled: the same, or the upstream */
  char declined[LONGEST_HOST + 200];        /* what the upstream has said, if a direct connection follows that */
  struct address addresses[MOST_ADDRESSES]; /* of the peer */
  size_t address_count, tried;
};

struct query {
  struct end *end; /* NULL for a free slot */
  const struct door *door;
  struct sockaddr_storage asker;
  socklen_t asker_size;
};

/* Where a credential's value comes from. */
struct source {
  const struct plan *plan;
  const struct credential *credential;
  const char *value; /* of a variable; or NULL */
  struct strings command;
  const char *problem;     /* why there is neither */
  const char *sealing_key; /* of a login */
};

struct sources {
  struct source *items;
  size_t count, capacity;
};

/* The latest run of a credential's command. */
struct fetch {
  struct gateway *gateway;
  struct fetch *next;
  const char *name;
  struct process process;
  struct end *end; /* while it runs */
  uint64_t fresh_until;
  char outcome[LONGEST_SECRET + 2];
};

struct certificate_files {
  bool found;
  const char *system;      /* may be NULL */
  struct strings named;    /* by the user's variables and tools */
  struct strings writable; /* likewise, but only clients may trust them */
};

/* What a Plan asks of the gateway. It points into that Plan, and nothing else here does. */
struct charter {
  const struct plan *plan;
  const struct judge *judge;
  const char *answer_directories[ANSWER_PROJECT + 1];
  struct sources sources;
  struct upstreams upstreams;
  struct certificate_files certificate_files; /* once the proxy has needed them */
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

struct gateway {
  struct sandbox *sandbox; /* NULL when it can have no use for one */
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

  struct process proxy;
  struct end *control; /* to that, while it runs */
  const char *bundle;  /* the file with its certificate; NULL if it decrypts nothing */
  struct value
      *placeholders; /* by credential. Commands have them from the launch, whatever a later Plan's values are */
  struct fetch *fetches;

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

/* service.c */
/* Has deadlines looked at no later than this moment on the loop's clock. 0 is never. */
void gateway_wake(struct gateway *gateway, uint64_t moment);
void gateway_raise_file_limit(struct gateway *gateway);
void gateway_notice_departure(struct gateway *gateway);
static inline struct arena gateway_scratch(const struct gateway *gateway) {
  return arena_scratch(gateway->sandbox->arena);
}

/* charter.c */
bool charter_adopt(struct gateway *gateway, const struct plan *plan, struct failure *why);
void charter_renew_resolvers(struct gateway *gateway);

/* doors.c */
/* Opens what the charter adds to the one in force. */
bool doors_open(struct gateway *gateway, const struct charter *charter, struct failure *why);
/* Publishes the ports that are not yet, and notes those that are taken. */
void doors_publish(struct gateway *gateway);
/* Closes what is not wanted any more. */
void doors_tidy(struct gateway *gateway);
/* Under an open network. Returns the port, or 0. */
unsigned doors_open_on_host(struct gateway *gateway);
void doors_resume(const struct gateway *gateway);
bool door_is_permitted(const struct charter *charter, enum door_kind kind, const struct destination *to);

/* firewall.c */
bool firewall_follow(struct gateway *gateway, const struct charter *charter, struct failure *why);
bool firewall_connect(struct gateway *gateway, struct failure *why);
/* pasta takes 30 MB and wakes once a second, so a sandbox that has been idle for a while does without. */
void firewall_set_idle(struct gateway *gateway, bool idle);
void firewall_rest_if_due(struct gateway *gateway);
void firewall_take_refusals(struct gateway *gateway);
/* Tells of those, and of pasta's end. */
void firewall_report(struct gateway *gateway);
void firewall_stop_listening(struct gateway *gateway);

/* refusals.c */
/* The rule is in words of its own, or NULL for those of the ruling. */
void refusal_tell(struct gateway *gateway, const struct destination *to, const struct ruling *ruling, const char *rule);
void refusals_forget(struct gateway *gateway);

/* connection.c */
void connection_accept(const struct door *door, int fd);
void connection_close(struct connection *self);
void connection_allow(struct connection *self, uint64_t milliseconds);
void connection_expire(struct connection *self);
/* On its peer. */
void connection_give_up(struct connection *self, const char *cause);
/* After the charter has changed. */
void connection_reconsider(struct connection *self);
/* NULL if it is to go directly. */
const struct upstream *connection_upstream(const struct connection *self);
/* Each carries on from one wait: for the request, the user's answer, the credentials, the addresses, the upstream. */
void connection_decide(struct connection *self);
void connection_answered(struct connection *self, const char *refusal); /* NULL allows it */
void connection_proceed(struct connection *self);
void connection_resolved(struct connection *self, const struct address *addresses, size_t count, const char *error);
void connection_declined(struct connection *self, const char *reason);

/* ticket.c */
void ticket_open(struct connection *self);
/* The server's socket is connected. */
void ticket_serve(struct connection *self);
/* A connection that has no ticket is just closed. */
void ticket_reject(struct connection *self, enum rejection rejection, const char *reason);
/* Takes the notes that are on their way, as a call ends. */
void tickets_collect(struct gateway *gateway);

/* proxy.c */
bool proxy_start(struct gateway *gateway, struct failure *why);
void proxy_stop(struct gateway *gateway);
bool proxy_has_room(const struct gateway *gateway);
/* Returns the ticket, or -1. */
int proxy_hand_over(struct gateway *gateway, int client);

/* supplies.c */
bool sources_read(const struct plan *plan, struct sources *sources, struct failure *why);
/* Adds the variables that hold the placeholders. */
bool placeholders_offer(struct gateway *gateway, struct failure *why);
/* If not, commands are running, after which each connection that is FETCHING proceeds. */
bool supplies_are_ready(struct connection *connection);
const struct value *supplies_for(struct arena *arena, const struct connection *connection);
void supplies_stop(struct gateway *gateway);

/* certificates.c */
struct certificate_files certificate_files_find(const struct plan *plan);
const char *certificates_read(struct arena *arena, const char *const *paths);
/* Returns the path of this process's bundle, and adds the variables that lead clients to it. */
const char *bundles_name(const struct plan *plan, struct strings *variables);
bool bundles_write(struct arena *arena, const char *bundle, const struct certificate_files *files,
                   const char *authority, struct failure *why);
void bundles_remove(struct arena *arena, const char *bundle);

/* peer.c */
bool peer_is_our_user(int connection);

/* relay.c */
void relay_start(struct connection *self);
void flow_release(struct gateway *gateway, struct flow *flow);
void relay_rest(struct gateway *gateway);

/* lookup.c */
void lookup_start(struct connection *self); /* of the peer's name */
void lookups_stop(struct gateway *gateway);

/* questions.c */
void question_ask(struct connection *self);
void questions_hear(struct gateway *gateway, int number, const char *word);
/* Settles those that have expired, or that nobody waits for. */
void questions_review(struct gateway *gateway);
void questions_end_call(struct gateway *gateway);

/* dns.c */
void dns_serve(const struct door *door);
void dns_forget(const struct door *door);
