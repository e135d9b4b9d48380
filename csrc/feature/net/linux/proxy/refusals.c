/* Telling of refused connections. Every call hears of those in its time, and a client that insists floods nobody. */
#include "feature/net/linux/proxy/parts.h"

#include <stdlib.h>

enum { QUIET_MS = 5000, MOST_RECENT = 64 }; /* twice as many as a call keeps */

struct told {
  struct told *next;
  struct destination to;
  uint64_t when;
};

void refusals_forget(struct proxy *proxy) {
  for (struct told *next; proxy->told; proxy->told = next) {
    next = proxy->told->next;
    free(proxy->told);
  }
}

static bool is_news(struct proxy *proxy, const struct destination *to) {
  uint64_t now = uv_now(proxy->loop);
  size_t count = 0;
  for (struct told **link = &proxy->told, *each; (each = *link);) {
    if (now - each->when >= QUIET_MS) {
      *link = each->next;
      free(each);
    } else if (destination_equal(&each->to, to) || ++count == MOST_RECENT) {
      return false;
    } else {
      link = &each->next;
    }
  }
  struct told *told = malloc(sizeof *told);
  if (told) {
    *told = (struct told){proxy->told, *to, now};
    proxy->told = told;
  }
  return true;
}

void refusal_tell(struct proxy *proxy, const struct destination *to, const struct ruling *ruling, const char *rule) {
  cleanup_arena struct arena arena = proxy_scratch(proxy);
  if (is_news(proxy, to)) {
    (void)sandbox_tell(proxy->sandbox,
                       (struct event){EVENT_BLOCKED, destination_text(&arena, to),
                                      rule ? rule : ruling_describe(&arena, ruling), ruling_cure(&arena, ruling, to)});
  }
}
