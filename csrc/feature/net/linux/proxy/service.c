/* The supervisor's part in policy.net. The sandbox has a network namespace of its own, and this holds sockets on both
 * sides of it: the proxy, forwarded ports and published ones. If this goes, so does every way out. */
#include "feature/net/linux/proxy/parts.h"

#include "os/descriptor.h"
#include "sandbox/service.h"

#include <errno.h>
#include <sys/resource.h>

enum { TICK_MS = 250, WIND_DOWN_MS = 1000, MOST_CONNECTIONS = 1024, LARGEST_RESOLV_CONF = 65536 };

static const struct address loopback4 = {32, {127, 0, 0, 1}}, loopback6 = {128, {[15] = 1}};

void proxy_record(struct proxy *proxy, const struct destination *to, const char *rule, const char *cure) {
  cleanup_arena struct arena scratch = proxy_scratch(proxy);
  (void)sandbox_tell(proxy->sandbox, (struct event){EVENT_BLOCKED, destination_text(&scratch, to), rule, cure});
}

static void on_knock(uv_poll_t *poll, int status, int events);

/* When we are full, or out of descriptors, clients wait in the kernel's queue until the next tick. */
static void admit(const struct door *door) {
  for (errno = 0; door->proxy->connection_count < MOST_CONNECTIONS;) {
    int fd = accept4(door->end->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
      end_watch(door->end, errno == EAGAIN ? UV_READABLE : 0, on_knock);
      return;
    }
    connection_accept(door, fd);
    if (door->proxy->last_id % MOST_CONNECTIONS == 0) { /* a stream of clients must not hold the loop up */
      break;
    }
  }
  end_watch(door->end, door->proxy->connection_count < MOST_CONNECTIONS ? UV_READABLE : 0, on_knock);
}

static void on_knock(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  admit(end_owner(poll));
}

static bool open_door(struct proxy *proxy, enum door_kind kind, struct destination at, struct destination to) {
  int type = kind == DOOR_DNS ? SOCK_DGRAM : SOCK_STREAM;
  struct door *door = arena_new(proxy->plan->arena, struct door);
  *door = (struct door){proxy, kind, to};
  door->end =
      end_new(proxy->loop,
              kind == DOOR_IN ? socket_for(type, &at, true) : inside_socket(&proxy->inside, type, &at, true), door);
  if (!door->end) {
    return false;
  }
  list_push(proxy->plan->arena, &proxy->doors, door);
  kind == DOOR_DNS ? dns_serve(door) : end_watch(door->end, UV_READABLE, on_knock);
  return true;
}

static bool open_loopback_door(struct proxy *proxy, enum door_kind kind, unsigned port) {
  struct destination to = {.name = "localhost", .port = port};
  if (!open_door(proxy, kind, (struct destination){.address = loopback4, .port = port}, to)) {
    return false;
  }
  if (kind != DOOR_PROXY) { /* where there is IPv6 */
    (void)open_door(proxy, kind, (struct destination){.address = loopback6, .port = port}, to);
  }
  return true;
}

static bool open_doors(struct proxy *proxy, struct failure *why) {
  const struct network *net = &proxy->plan->net;
  if (network_has_proxy(net->mode) && !open_loopback_door(proxy, DOOR_PROXY, network_proxy_port(net))) {
    return fail_errno(why, "cannot listen inside the sandbox");
  }
  list_each(port, &net->ports) {
    if (!open_loopback_door(proxy, DOOR_OUT, *port)) {
      return fail_errno(why, "policy.net.ports: cannot listen on %u inside the sandbox", *port);
    }
  }
  /* Another command of the same chat may well hold it, and this one may have no use for it. */
  list_each(port, &net->published) {
    if (!open_loopback_door(proxy, DOOR_IN, *port)) {
      sandbox_note(proxy->sandbox,
                   text_format(proxy->plan->arena, "Port %u was not published on the host (policy.net.publish): %s.",
                               *port, strerror(errno)));
    }
  }
  return true;
}

/* The firewall comes first, so that there is never a route without it. */
static bool start_filter(struct proxy *proxy, struct failure *why) {
  struct arena *arena = proxy->plan->arena;
  struct destinations resolvers = resolvers_in(arena, file_text(arena, "/etc/resolv.conf", LARGEST_RESOLV_CONF, ""));
  list_each(resolver, &resolvers) {
    if (address_is_loopback(&resolver->address) && resolver_is_allowed(proxy->judge, resolver)) {
      (void)open_door(proxy, DOOR_DNS, *resolver, *resolver); /* or lookups fail, as they say themselves */
      (void)open_door(proxy, DOOR_OUT, *resolver, *resolver);
    }
  }
  if (tools_locate(&proxy->tools, proxy->plan, why) &&
      firewall_load(&proxy->tools, &proxy->inside, ruleset_write(arena, proxy->judge, &resolvers), why) &&
      pasta_start(&proxy->tools, &proxy->inside, false, why)) {
    return true;
  }
  filter_forget(proxy->plan);
  return false;
}

/* Only now, since the command is not to inherit it. */
static void raise_file_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit); /* or we serve fewer at once */
  }
}

static bool on_ready(void *state, struct failure *why) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return true;
  }
  raise_file_limit();
  return (inside_open(&proxy->inside, proxy->sandbox->network_namespace, why) && open_doors(proxy, why) &&
          (proxy->plan->net.mode != NET_FILTERED || start_filter(proxy, why))) ||
         fail(why, "cannot set the network up: %s", why->message);
}

static void finish(struct proxy *proxy) {
  proxy->done = false;
  while (proxy->connections) {
    connection_close(proxy->connections); // NOLINT(clang-analyzer-unix.Malloc): closing takes it off the list
  }
  for (size_t i = 0; i < MOST_QUERIES; i++) {
    end_close(&proxy->queries[i].end);
  }
  end_close(&proxy->lookups);
  sandbox_release(proxy->sandbox);
}

static void on_tick(uv_timer_t *timer) {
  struct proxy *proxy = timer->data;
  uint64_t now = uv_now(proxy->loop);
  if (proxy->done && (!proxy->connections || now >= proxy->last_moment)) {
    finish(proxy);
    return;
  }
  questions_expire(proxy);
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (each->deadline && now >= each->deadline) {
      connection_expire(each);
    }
  }
  list_each(door, &proxy->doors) {
    if ((*door)->end && !(*door)->end->events) {
      admit(*door);
    }
  }
}

void proxy_notice_departure(struct proxy *proxy) {
  if (proxy->done && !proxy->connections) {
    (void)uv_timer_start(&proxy->clock, on_tick, 0, TICK_MS);
  }
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct proxy *proxy = state;
  const struct plan *plan = sandbox->plan;
  if (!plan->net.bridged || !sandbox_runs_commands(sandbox)) {
    return true;
  }
  *proxy = (struct proxy){.plan = plan,
                          .sandbox = sandbox,
                          .loop = sandbox->loop,
                          .judge = judge_new(plan->arena, plan->policy),
                          .inside = INSIDE_CLOSED,
                          .tools.complaints = -1,
                          .spare_pipe = {-1, -1},
                          .lookups_reply = -1};
  for (enum answer answer = ANSWER_BUFFER; proxy->judge->asks && answer <= ANSWER_PROJECT; answer++) {
    strings_add(plan->arena, &proxy->answer_directories, answers_directory(plan, answer));
  }
  sandbox->wants_namespaces = true;
  int error = uv_timer_init(proxy->loop, &proxy->clock);
  sandbox_adopt(sandbox, &proxy->clock);
  proxy->clock.data = proxy;
  error = error ? error : uv_timer_start(&proxy->clock, on_tick, TICK_MS, TICK_MS);
  return !error || fail(why, "cannot start a timer: %s", uv_strerror(error));
}

/* Whether the sandbox may have sent something on it that has yet to be delivered. */
static bool has_unsent_bytes(const struct connection *connection) {
  if (connection->door->kind == DOOR_IN) {
    return connection->state == RELAYING && !connection->down.done;
  }
  bool awaits_grant = connection->speaks != SPEAKS_NOTHING && connection->state != RELAYING;
  return !connection->up.done && !awaits_grant;
}

/* Delivers what the command had sent. */
static void wind_down(void *state) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return;
  }
  proxy->sandbox->holds++;
  proxy->done = true;
  proxy->last_moment = uv_now(proxy->loop) + WIND_DOWN_MS;
  list_each(door, &proxy->doors) {
    if ((*door)->kind == DOOR_OUT) {
      admit(*door);
    }
    end_close(&(*door)->end);
  }
  questions_expire(proxy);
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (!has_unsent_bytes(each)) {
      connection_close(each);
    }
  }
  proxy_notice_departure(proxy);
}

static void report_on_filter(void *state) {
  struct proxy *proxy = state;
  bool asking = false;
  list_each(question, &proxy->questions) {
    asking |= question->deadline;
  }
  proxy->questions.count = asking ? proxy->questions.count : 0;
  if (proxy->tools.running.pid <= 0) {
    return;
  }
  struct arena *arena = proxy->plan->arena;
  struct destinations refused = firewall_refused(&proxy->tools, &proxy->inside);
  list_each(to, &refused) {
    struct ruling ruling = judge_rule(proxy->judge, to);
    bool asks = ruling.action == RULING_ASK;
    if (ruling.action != RULING_ALLOW) {
      proxy_record(proxy, to,
                   asks ? "policy.net.ask: only clients of the proxy are asked about" : ruling_describe(arena, &ruling),
                   ruling_cure(arena, &ruling, to));
    }
  }
  if (process_wait(&proxy->tools.running, 0) >= 0) {
    sandbox_alarm(proxy->sandbox,
                  "pasta ended while the command ran; from then on, only clients of the proxy had a network.");
  }
}

static void stop(void *state) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return;
  }
  pasta_stop(&proxy->tools);
  inside_close(&proxy->inside);
  int *descriptors[] = {&proxy->lookups_reply, &proxy->spare_pipe[0], &proxy->spare_pipe[1]};
  for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
    descriptor_close(descriptors[i]);
  }
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  const struct proxy *proxy = state;
  for (enum key_id key = KEY_NET_BLOCK; key <= KEY_NET_PUBLISH; key++) {
    if (proxy->sandbox ? !value_equal(policy_value(proxy->plan->policy, key), policy_value(plan->policy, key))
                       : plan->net.bridged) {
      return fail(why, "policy.net cannot change while it runs");
    }
  }
  return true;
}

const struct service net_service = {
    sizeof(struct proxy), start,       on_ready, update, .on_answer = proxy_hear, .collect = report_on_filter,
    .on_exit = wind_down, .stop = stop};
