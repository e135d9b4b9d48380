/* The filtered mode in a running sandbox: its rules, what they refuse, and pasta. */
#include "feature/net/linux/gateway/parts.h"

#include "base/digest.h"
#include "feature/net/linux/packet_log.h"
#include "os/descriptor.h"

#include <stdio.h>

enum { REPORTS_IN_TURN = 64, REPORTS_AT_END = 4096 };

static void take_refusals(struct gateway *gateway, size_t most) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  struct destinations refused = {0};
  while (gateway->firewall.log && most-- > 0 && packet_log_read(gateway->firewall.log->fd, &arena, &refused)) {
  }
  bool looked = gateway->done;
  list_each(to, &refused) {
    /* On another network, the name servers are others, and a command may run for longer than we stay on one. */
    if (to->port == DNS_PORT && !looked) {
      charter_renew_resolvers(gateway);
      looked = true;
    }
    const struct charter *charter = &gateway->charter;
    struct ruling ruling = judge_rule(charter->judge, to);
    if (ruling.action != RULING_ALLOW &&
        !(resolvers_contain(&charter->resolvers, to) && resolver_is_allowed(charter->judge, to))) {
      refusal_tell(gateway, to, &ruling,
                   ruling.action == RULING_ASK ? "policy.net.ask: only clients of the proxy are asked about" : NULL);
    }
  }
}

void firewall_take_refusals(struct gateway *gateway) {
  take_refusals(gateway, REPORTS_AT_END);
}

static void on_refusal(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  take_refusals(end_owner(poll), REPORTS_IN_TURN);
}

bool firewall_follow(struct gateway *gateway, const struct charter *charter, struct failure *why) {
  struct firewall *self = &gateway->firewall;
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  if (!self->log && !(self->log = end_new(gateway->loop, packet_log_open(&gateway->inside), gateway))) {
    return fail_errno(why, "cannot learn what the firewall refuses (that needs the kernel's nfnetlink_log)");
  }
  end_watch(self->log, UV_READABLE, on_refusal);
  const char *ruleset = ruleset_write(&arena, charter->judge, &charter->resolvers);
  const char *sum = digest(&arena, ruleset, sizeof self->loaded - 1);
  if (!text_equal(sum, self->loaded) && !firewall_load(&arena, charter->nft, &gateway->inside, ruleset, why)) {
    *self->loaded = '\0'; /* nft may have been killed after its work */
    return false;
  }
  (void)snprintf(self->loaded, sizeof self->loaded, "%s", sum);
  return true;
}

static bool pasta_has_ended(struct gateway *gateway) {
  struct firewall *self = &gateway->firewall;
  if (self->pasta.running.pid > 0) {
    (void)process_wait(&self->pasta.running, 0);
    self->pasta_ended = self->pasta.running.pid == 0;
  }
  gateway->sandbox->outdated |= self->pasta_ended;
  return self->pasta_ended;
}

void firewall_report(struct gateway *gateway) {
  firewall_take_refusals(gateway);
  if (pasta_has_ended(gateway)) {
    sandbox_alarm(gateway->sandbox, gateway->sandbox->only
                                        ? "pasta ended while the command ran; from then on, only clients of the proxy "
                                          "had a network."
                                        : "pasta has ended, so only clients of the proxy have a network. It is started "
                                          "again once no command or job is running in the sandbox.");
  }
}

static void on_pasta_ended(uv_poll_t *poll, int status, int events) {
  struct gateway *gateway = end_owner(poll);
  (void)status, (void)events;
  end_close(&gateway->firewall.pasta_watch);
  gateway->idle ? (void)pasta_has_ended(gateway) : firewall_report(gateway);
}

bool firewall_connect(struct gateway *gateway, struct failure *why) {
  struct firewall *self = &gateway->firewall;
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  const char *program = pasta_locate(gateway->charter.plan, why);
  if (!program || !pasta_start(&arena, &self->pasta, program, &gateway->inside, false, why)) {
    return false;
  }
  /* Where the kernel has no such descriptor, its end is noticed when a call ends. */
  self->pasta_watch = end_new(gateway->loop, fcntl(self->pasta.running.pidfd, F_DUPFD_CLOEXEC, 0), gateway);
  if (self->pasta_watch) {
    end_watch(self->pasta_watch, UV_READABLE, on_pasta_ended);
  }
  return true;
}

void firewall_set_idle(struct gateway *gateway, bool idle) {
  enum { MS_FOR_EACH_SECOND = 100 }; /* of sandbox.idle_timeout */
  struct firewall *self = &gateway->firewall;
  double timeout = policy_number(gateway->charter.plan->policy, KEY_IDLE_TIMEOUT);
  self->rest_at =
      idle && self->pasta.running.pid > 0 ? uv_now(gateway->loop) + (uint64_t)(timeout * MS_FOR_EACH_SECOND) : 0;
  gateway_wake(gateway, self->rest_at);
  if (!idle && self->resting) {
    self->resting = false;
    self->pasta_ended = !firewall_connect(gateway, &(struct failure){0}); /* which is reported as the call ends */
  }
}

void firewall_rest_if_due(struct gateway *gateway) {
  struct firewall *self = &gateway->firewall;
  if (self->rest_at && uv_now(gateway->loop) >= self->rest_at) {
    self->rest_at = 0;
    self->resting = true;
    end_close(&self->pasta_watch);
    pasta_stop(&self->pasta);
  }
  gateway_wake(gateway, self->rest_at);
}

void firewall_stop_listening(struct gateway *gateway) {
  firewall_take_refusals(gateway);
  end_close(&gateway->firewall.log);
  end_close(&gateway->firewall.pasta_watch);
}
