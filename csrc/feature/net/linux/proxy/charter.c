/* What the proxy follows, and bringing the doors, the firewall and the open connections into line with it. */
#include "feature/net/linux/proxy/parts.h"

enum { LARGEST_RESOLV_CONF = 65536 };

static struct resolvers read_resolvers(const struct proxy *proxy) {
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  return resolvers_in(&arena, file_text(&arena, resolv_conf, LARGEST_RESOLV_CONF, ""));
}

/* Whatever this allocates goes with the Plan. */
static bool draw_up(const struct proxy *proxy, const struct plan *plan, struct charter *charter, struct failure *why) {
  *charter = (struct charter){plan, judge_new(plan->arena, plan->policy)};
  for (enum answer answer = ANSWER_BUFFER; charter->judge->asks && answer <= ANSWER_PROJECT; answer++) {
    charter->answer_directories[answer] = answers_directory(plan, answer);
  }
  if (plan->net.mode != NET_FILTERED) {
    return true;
  }
  /* A command that can write the file must not name a private address there, and so reach it. */
  charter->follows_resolvers = plan_judge(plan, resolv_conf).access != ACCESS_WRITE;
  bool first = proxy->charter.resolvers.count == 0;
  charter->resolvers = first || charter->follows_resolvers ? read_resolvers(proxy) : proxy->charter.resolvers;
  return (charter->nft = nft_locate(plan, why));
}

/* Nothing is accepted meanwhile, so a failure leaves everything as it was. */
static bool enforce(struct proxy *proxy, const struct charter *charter, struct failure *why) {
  bool enforced = doors_open(proxy, charter, why) && (!charter->nft || firewall_follow(proxy, charter, why));
  proxy->charter = enforced ? *charter : proxy->charter;
  doors_tidy(proxy);
  return enforced;
}

bool charter_adopt(struct proxy *proxy, const struct plan *plan, struct failure *why) {
  struct charter charter;
  if (!draw_up(proxy, plan, &charter, why) || !enforce(proxy, &charter, why)) {
    /* The mounts follow that Plan all the same, so what it lets commands write is trusted no more. */
    proxy->charter.follows_resolvers = false;
    for (enum answer answer = ANSWER_BUFFER; answer <= ANSWER_PROJECT; answer++) {
      if (!charter.answer_directories[answer]) {
        proxy->charter.answer_directories[answer] = NULL;
      }
    }
    return false;
  }
  for (struct connection *next, *each = proxy->connections; each; each = next) {
    next = each->next;
    connection_reconsider(each);
  }
  questions_review(proxy);
  return true;
}

void charter_renew_resolvers(struct proxy *proxy) {
  struct charter charter = proxy->charter;
  struct failure why;
  charter.resolvers = charter.follows_resolvers ? read_resolvers(proxy) : charter.resolvers;
  bool changed = false;
  for (size_t i = 0; i < charter.resolvers.count; i++) {
    changed |= !resolvers_contain(&proxy->charter.resolvers, &charter.resolvers.items[i]);
  }
  if (changed && !enforce(proxy, &charter, &why)) {
    proxy->charter.follows_resolvers = false; /* or every lookup would have us try again */
    proxy->sandbox->outdated = true;
    sandbox_alarm(proxy->sandbox, why.message);
  }
}
