/* A sandbox's part in policy.net. It has a network namespace of its own, and the gateway holds sockets on both sides of
 * that: the proxy's, forwarded ports and published ones. If this goes, so does every way out. Under an open network
 * there is at most the proxy's, on the host. */
#include "feature/net/linux/gateway/parts.h"

#include "feature/net/clients.h"
#include "plan/credentials.h"
#include "sandbox/service.h"

enum { WIND_DOWN_MS = 1000 };

static void finish(struct gateway *gateway) {
  while (gateway->connections) {
    connection_close(gateway->connections); // NOLINT(clang-analyzer-unix.Malloc): closing takes it off the list
  }
  lookups_stop(gateway);
  supplies_stop(gateway);
  proxy_stop(gateway);
  (void)uv_timer_stop(&gateway->clock);
  sandbox_release(gateway->sandbox);
}

static void on_wake(uv_timer_t *timer) {
  struct gateway *gateway = timer->data;
  uint64_t now = uv_now(gateway->loop);
  gateway->waking = 0;
  if (gateway->done && (!gateway->connections || now >= gateway->last_moment)) {
    finish(gateway);
    return;
  }
  gateway_wake(gateway, gateway->last_moment);
  questions_review(gateway);
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (each->deadline && now >= each->deadline) {
      connection_expire(each);
    } else {
      gateway_wake(gateway, each->deadline);
    }
  }
  doors_resume(gateway);
  firewall_rest_if_due(gateway);
  if (gateway->idle && !gateway->connections) {
    lookups_stop(gateway);
    relay_rest(gateway);
    if (!gateway->bundle) {
      proxy_stop(gateway);
    }
  }
}

void gateway_wake(struct gateway *gateway, uint64_t moment) {
  uint64_t now = uv_now(gateway->loop);
  if (moment && (!gateway->waking || moment < gateway->waking)) {
    gateway->waking = moment;
    (void)uv_timer_start(&gateway->clock, on_wake, moment > now ? moment - now : 0,
                         0); /* fails only once it is closed */
  }
}

void gateway_notice_departure(struct gateway *gateway) {
  if (!gateway->connections) { /* after which the timer is set only for what is left */
    gateway_wake(gateway, 1);
  }
}

/* Before the launch, since commands have to find the placeholders and the certificate from the start. */
static bool offer_credentials(struct gateway *gateway, struct failure *why) {
  struct sandbox *sandbox = gateway->sandbox;
  const struct plan *plan = sandbox->plan;
  gateway->bundle = bundles_name(plan, &sandbox->variables);
  if (!placeholders_offer(gateway, why) || !proxy_start(gateway, why)) {
    return false;
  }
  const char *system = gateway->charter.certificate_files.system; /* wget and others with GnuTLS read no variable */
  const struct backend *backend = sandbox->setup.choice->builtin;
  if (system && backend && backend->covers && access_reaches_host(plan_judge(plan, system).access)) {
    list_push(plan->arena, &sandbox->setup.files, (struct bind){gateway->bundle, system});
  }
  return true;
}

static bool offer_proxy(struct gateway *gateway, struct failure *why) {
  struct sandbox *sandbox = gateway->sandbox;
  const struct plan *plan = sandbox->plan;
  bool decrypts = plan_supplies_credentials(plan), open = plan->net.mode == NET_OPEN;
  unsigned port = open ? doors_open_on_host(gateway) : network_proxy_port(&plan->net);
  if (!port) {
    return fail_errno(why, "cannot listen on the loopback, where the proxy has to");
  }
  if (decrypts || open) {
    clients_pin_variables(plan, port, &sandbox->variables);
  }
  return (!decrypts || offer_credentials(gateway, why)) && (!open || charter_adopt(gateway, plan, why));
}

/* A lasting sandbox may be granted a port later, so its gateway is ready even if it has nothing to do yet. */
static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct gateway *gateway = state;
  const struct plan *plan = sandbox->plan;
  bool has_use = (plan->net.bridged || plan->net.proxy_on_host) && sandbox_runs_commands(sandbox);
  if (!has_use && (plan->net.mode == NET_OPEN || sandbox->only)) {
    return true;
  }
  int error = uv_timer_init(sandbox->loop, &gateway->clock);
  if (error) {
    return fail(why, "cannot make a timer: %s", uv_strerror(error));
  }
  sandbox_adopt(sandbox, &gateway->clock);
  gateway->clock.data = gateway;
  gateway->sandbox = sandbox;
  gateway->loop = sandbox->loop;
  gateway->charter.plan = plan;
  gateway->inside = INSIDE_CLOSED;
  gateway->firewall.pasta = PASTA_STOPPED;
  gateway->spare_pipe[0] = gateway->spare_pipe[1] = -1;
  sandbox->wants_namespaces |= plan->net.mode != NET_OPEN;
  return !has_use || plan->net.mode == NET_ISOLATED || offer_proxy(gateway, why);
}

/* Only after the launch, and until the sandbox closes, since no command is to inherit it. */
void gateway_raise_file_limit(struct gateway *gateway) {
  struct rlimit *limit = &gateway->file_limit;
  gateway->raised =
      gateway->raised || (getrlimit(RLIMIT_NOFILE, limit) == 0 && /* or we serve fewer at once */
                          setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit->rlim_max, limit->rlim_max}) == 0);
}

static bool follow(struct gateway *gateway, const struct plan *plan, struct failure *why) {
  if (plan->net.bridged && gateway->inside.network < 0) {
    if (!inside_open(&gateway->inside, gateway->sandbox->network_namespace, why)) {
      inside_close(&gateway->inside);
      return false;
    }
    gateway_raise_file_limit(gateway);
  }
  if (!charter_adopt(gateway, plan, why)) {
    return false;
  }
  doors_publish(gateway);
  return true;
}

/* The firewall comes first, so that there is never a route without it. */
static bool on_ready(void *state, struct failure *why) {
  struct gateway *gateway = state;
  const struct plan *plan = gateway->charter.plan;
  if (!gateway->sandbox || plan->net.mode == NET_OPEN ||
      (follow(gateway, plan, why) && (plan->net.mode != NET_FILTERED || firewall_connect(gateway, why)))) {
    return true;
  }
  if (plan->net.mode == NET_FILTERED) {
    filter_forget(plan);
  }
  return fail(why, "cannot set the network up: %s", why->message);
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  struct gateway *gateway = state;
  if (!gateway->sandbox) {
    return true;
  }
  if (gateway->done) {
    return fail(why, "the sandbox has ended");
  }
  unsigned port = network_proxy_port(&gateway->charter.plan->net);
  if (network_has_proxy(plan->net.mode) && network_proxy_port(&plan->net) != port) {
    return fail(why, "its proxy cannot move from port %u while it runs", port);
  }
  firewall_take_refusals(gateway); /* by the rules that made them */
  return follow(gateway, plan, why);
}

static void on_busy(void *state, bool busy) {
  struct gateway *gateway = state;
  gateway->idle = !busy;
  if (gateway->sandbox) {
    firewall_set_idle(gateway, !busy);
  }
  if (gateway->sandbox && !busy) {
    doors_tidy(gateway);
    questions_review(gateway);
    gateway_notice_departure(gateway);
  }
}

static void on_call(void *state) {
  struct gateway *gateway = state;
  if (gateway->sandbox) {
    refusals_forget(gateway);
    doors_publish(gateway);
  }
}

static void on_answer(void *state, int question, const char *answer) {
  struct gateway *gateway = state;
  if (gateway->sandbox) {
    questions_hear(gateway, question, answer);
    gateway_notice_departure(gateway);
  }
}

static void collect(void *state) {
  struct gateway *gateway = state;
  if (gateway->sandbox) {
    tickets_collect(gateway);
    questions_end_call(gateway);
    firewall_report(gateway);
  }
}

/* Whether the sandbox may have sent something on it that has yet to be delivered. */
static bool has_unsent_bytes(const struct connection *connection) {
  if (connection->kind == DOOR_IN) {
    return connection->state == RELAYING && !connection->down.done;
  }
  return !connection->up.done && (!connection->ticket || connection->state == CARRIED ||
                                  (connection->state == OFFERED && connection->route == DIRECT));
}

/* Delivers what the commands had sent. */
static void wind_down(void *state) {
  struct gateway *gateway = state;
  if (!gateway->sandbox) {
    return;
  }
  gateway->sandbox->holds++;
  gateway->done = true;
  gateway->last_moment = uv_now(gateway->loop) + WIND_DOWN_MS;
  firewall_stop_listening(gateway);
  doors_tidy(gateway);
  questions_review(gateway);
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    if (!has_unsent_bytes(each)) {
      connection_close(each);
    }
  }
  gateway_wake(gateway, gateway->last_moment);
  gateway_notice_departure(gateway);
}

static void stop(void *state) {
  struct gateway *gateway = state;
  if (!gateway->sandbox) {
    return;
  }
  if (gateway->bundle) {
    bundles_remove(gateway->sandbox->arena, gateway->bundle);
  }
  pasta_stop(&gateway->firewall.pasta);
  inside_close(&gateway->inside);
  relay_rest(gateway);
  refusals_forget(gateway);
  if (gateway->raised) {
    (void)setrlimit(RLIMIT_NOFILE, &gateway->file_limit); /* lowering it cannot fail */
  }
}

const struct service net_service = {.size = sizeof(struct gateway),
                                    .start = start,
                                    .on_ready = on_ready,
                                    .update = update,
                                    .on_busy = on_busy,
                                    .on_call = on_call,
                                    .on_answer = on_answer,
                                    .collect = collect,
                                    .on_exit = wind_down,
                                    .stop = stop};
