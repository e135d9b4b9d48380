/* What the gateway follows, and bringing the doors, the firewall and the open connections into line with it. */
#include "feature/net/linux/gateway/parts.h"

enum { LARGEST_RESOLV_CONF = 65536 };

static struct resolvers read_resolvers(const struct gateway *gateway) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  return resolvers_in(&arena, file_text(&arena, resolv_conf, LARGEST_RESOLV_CONF, ""));
}

/* Whatever this allocates goes with the Plan. */
static bool draw_up(const struct gateway *gateway, const struct plan *plan, struct charter *charter,
                    struct failure *why) {
  *charter = (struct charter){
      plan, plan->net.mode == NET_OPEN ? arena_new(plan->arena, struct judge) : judge_new(plan->arena, plan->policy),
      .upstreams = upstreams_read(plan)};
  if (gateway->bundle && !sources_read(plan, &charter->sources, why)) {
    return false;
  }
  for (enum answer answer = ANSWER_BUFFER; charter->judge->asks && answer <= ANSWER_PROJECT; answer++) {
    charter->answer_directories[answer] = answers_directory(plan, answer);
  }
  if (plan->net.mode != NET_FILTERED) {
    return true;
  }
  /* A command that can write the file must not name a private address there, and so reach it. */
  charter->follows_resolvers = plan_judge(plan, resolv_conf).access != ACCESS_WRITE;
  bool first = gateway->charter.resolvers.count == 0;
  charter->resolvers = first || charter->follows_resolvers ? read_resolvers(gateway) : gateway->charter.resolvers;
  return (charter->nft = nft_locate(plan, why));
}

/* Nothing is accepted meanwhile, so a failure leaves everything as it was. */
static bool enforce(struct gateway *gateway, const struct charter *charter, struct failure *why) {
  bool enforced = doors_open(gateway, charter, why) && (!charter->nft || firewall_follow(gateway, charter, why));
  gateway->charter = enforced ? *charter : gateway->charter;
  doors_tidy(gateway);
  return enforced;
}

bool charter_adopt(struct gateway *gateway, const struct plan *plan, struct failure *why) {
  struct charter charter;
  if (!draw_up(gateway, plan, &charter, why) || !enforce(gateway, &charter, why)) {
    /* The mounts follow that Plan all the same, so what it lets commands write is trusted no more. */
    gateway->charter.follows_resolvers = false;
    for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
      if (!charter.answer_directories[answer]) {
        gateway->charter.answer_directories[answer] = NULL;
      }
    }
    return false;
  }
  for (struct connection *next, *each = gateway->connections; each; each = next) {
    next = each->next;
    connection_reconsider(each);
  }
  questions_review(gateway);
  return true;
}

void charter_renew_resolvers(struct gateway *gateway) {
  struct charter charter = gateway->charter;
  struct failure why;
  charter.resolvers = charter.follows_resolvers ? read_resolvers(gateway) : charter.resolvers;
  bool changed = false;
  for (size_t i = 0; i < charter.resolvers.count; i++) {
    changed |= !resolvers_contain(&gateway->charter.resolvers, &charter.resolvers.items[i]);
  }
  if (changed && !enforce(gateway, &charter, &why)) {
    gateway->charter.follows_resolvers = false; /* or every lookup would have us try again */
    gateway->sandbox->outdated = true;
    sandbox_alarm(gateway->sandbox, why.message);
  }
}
