/* A sandbox's part in policy.net. It has a network namespace of its own, and this holds sockets on both sides of it:
 * the proxy, forwarded ports and published ones. If this goes, so does every way out. */
#include "feature/net/linux/proxy/parts.h"

#include "sandbox/service.h"

enum { WIND_DOWN_MS = 1000 };

static void finish(struct proxy *proxy) {
  while (proxy->connections) {
    connection_close(proxy->connections); // NOLINT(clang-analyzer-unix.Malloc): closing takes it off the list
  }
  lookups_stop(proxy);
  (void)uv_timer_stop(&proxy->clock);
  sandbox_release(proxy->sandbox);
}

static void on_wake(uv_timer_t *timer) {
  struct proxy *proxy = timer->data;
  uint64_t now = uv_now(proxy->loop);
  proxy->waking = 0;
  if (proxy->done && (!proxy->connections || now >= proxy->last_moment)) {
    finish(proxy);
    return;
  }
  proxy_wake(proxy, proxy->last_moment);
  questions_review(proxy);
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (each->deadline && now >= each->deadline) {
      connection_expire(each);
    } else {
      proxy_wake(proxy, each->deadline);
    }
  }
  doors_resume(proxy);
  firewall_rest_if_due(proxy);
  if (proxy->idle && !proxy->connections) {
    lookups_stop(proxy);
    relay_rest(proxy);
  }
}

void proxy_wake(struct proxy *proxy, uint64_t moment) {
  uint64_t now = uv_now(proxy->loop);
  if (moment && (!proxy->waking || moment < proxy->waking)) {
    proxy->waking = moment;
    (void)uv_timer_start(&proxy->clock, on_wake, moment > now ? moment - now : 0, 0); /* fails only once it is closed */
  }
}

void proxy_notice_departure(struct proxy *proxy) {
  if (!proxy->connections) { /* after which the timer is set only for what is left */
    proxy_wake(proxy, 1);
  }
}

/* A lasting sandbox may be granted a port later, so its proxy is ready even if it has nothing to do yet. */
static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct proxy *proxy = state;
  const struct plan *plan = sandbox->plan;
  if (plan->net.mode == NET_OPEN || (sandbox->only && !(plan->net.bridged && sandbox_runs_commands(sandbox)))) {
    return true;
  }
  int error = uv_timer_init(sandbox->loop, &proxy->clock);
  if (error) {
    return fail(why, "cannot make a timer: %s", uv_strerror(error));
  }
  sandbox_adopt(sandbox, &proxy->clock);
  proxy->clock.data = proxy;
  proxy->sandbox = sandbox;
  proxy->loop = sandbox->loop;
  proxy->charter.plan = plan;
  proxy->inside = INSIDE_CLOSED;
  proxy->firewall.pasta = PASTA_STOPPED;
  proxy->spare_pipe[0] = proxy->spare_pipe[1] = -1;
  sandbox->wants_namespaces = true;
  return true;
}

/* Only after the launch, and until the sandbox closes, since no command is to inherit it. */
static void raise_file_limit(struct proxy *proxy) {
  proxy->raised =
      getrlimit(RLIMIT_NOFILE, &proxy->file_limit) == 0 && /* or we serve fewer at once */
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){proxy->file_limit.rlim_max, proxy->file_limit.rlim_max}) == 0;
}

static bool follow(struct proxy *proxy, const struct plan *plan, struct failure *why) {
  if (plan->net.bridged && proxy->inside.network < 0) {
    if (!inside_open(&proxy->inside, proxy->sandbox->network_namespace, why)) {
      inside_close(&proxy->inside);
      return false;
    }
    raise_file_limit(proxy);
  }
  if (!charter_adopt(proxy, plan, why)) {
    return false;
  }
  doors_publish(proxy);
  return true;
}

/* The firewall comes first, so that there is never a route without it. */
static bool on_ready(void *state, struct failure *why) {
  struct proxy *proxy = state;
  const struct plan *plan = proxy->charter.plan;
  if (!proxy->sandbox ||
      (follow(proxy, plan, why) && (plan->net.mode != NET_FILTERED || firewall_connect(proxy, why)))) {
    return true;
  }
  if (plan->net.mode == NET_FILTERED) {
    filter_forget(plan);
  }
  return fail(why, "cannot set the network up: %s", why->message);
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return true;
  }
  if (proxy->done) {
    return fail(why, "the sandbox has ended");
  }
  unsigned port = network_proxy_port(&proxy->charter.plan->net);
  if (network_has_proxy(plan->net.mode) && network_proxy_port(&plan->net) != port) {
    return fail(why, "its proxy cannot move from port %u while it runs", port);
  }
  firewall_take_refusals(proxy); /* by the rules that made them */
  return follow(proxy, plan, why);
}

static void on_busy(void *state, bool busy) {
  struct proxy *proxy = state;
  proxy->idle = !busy;
  if (proxy->sandbox) {
    firewall_set_idle(proxy, !busy);
  }
  if (proxy->sandbox && !busy) {
    doors_tidy(proxy);
    questions_review(proxy);
    proxy_notice_departure(proxy);
  }
}

static void on_call(void *state) {
  struct proxy *proxy = state;
  if (proxy->sandbox) {
    refusals_forget(proxy);
    doors_publish(proxy);
  }
}

static void on_answer(void *state, int question, const char *answer) {
  struct proxy *proxy = state;
  if (proxy->sandbox) {
    questions_hear(proxy, question, answer);
    proxy_notice_departure(proxy);
  }
}

static void collect(void *state) {
  struct proxy *proxy = state;
  if (proxy->sandbox) {
    questions_end_call(proxy);
    firewall_report(proxy);
  }
}

/* Whether the sandbox may have sent something on it that has yet to be delivered. */
static bool has_unsent_bytes(const struct connection *connection) {
  if (connection->kind == DOOR_IN) {
    return connection->state == RELAYING && !connection->down.done;
  }
  bool awaits_grant = connection->speaks != SPEAKS_NOTHING && connection->state != RELAYING;
  return !connection->up.done && !awaits_grant;
}

/* Delivers what the commands had sent. */
static void wind_down(void *state) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return;
  }
  proxy->sandbox->holds++;
  proxy->done = true;
  proxy->last_moment = uv_now(proxy->loop) + WIND_DOWN_MS;
  firewall_stop_listening(proxy);
  doors_tidy(proxy);
  questions_review(proxy);
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    if (!has_unsent_bytes(each)) {
      connection_close(each);
    }
  }
  proxy_wake(proxy, proxy->last_moment);
  proxy_notice_departure(proxy);
}

static void stop(void *state) {
  struct proxy *proxy = state;
  if (!proxy->sandbox) {
    return;
  }
  pasta_stop(&proxy->firewall.pasta);
  inside_close(&proxy->inside);
  relay_rest(proxy);
  refusals_forget(proxy);
  if (proxy->raised) {
    (void)setrlimit(RLIMIT_NOFILE, &proxy->file_limit); /* lowering it cannot fail */
  }
}

const struct service net_service = {.size = sizeof(struct proxy),
                                    .start = start,
                                    .on_ready = on_ready,
                                    .update = update,
                                    .on_busy = on_busy,
                                    .on_call = on_call,
                                    .on_answer = on_answer,
                                    .collect = collect,
                                    .on_exit = wind_down,
                                    .stop = stop};
