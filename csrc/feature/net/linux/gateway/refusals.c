/* Telling of refused connections. Every call hears of those in its time, and a client that insists floods nobody. */
#include "feature/net/linux/gateway/parts.h"

#include <stdlib.h>

enum { QUIET_MS = 5000, MOST_RECENT = 64 }; /* twice as many as a call keeps */

struct told {
  struct told *next;
  struct destination to;
  uint64_t when;
};

void refusals_forget(struct gateway *gateway) {
  for (struct told *next; gateway->told; gateway->told = next) {
    next = gateway->told->next;
    free(gateway->told);
  }
}

static bool is_news(struct gateway *gateway, const struct destination *to) {
  uint64_t now = uv_now(gateway->loop);
  size_t count = 0;
  for (struct told **link = &gateway->told, *each; (each = *link);) {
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
    *told = (struct told){gateway->told, *to, now};
    gateway->told = told;
  }
  return true;
}

void refusal_tell(struct gateway *gateway, const struct destination *to, const struct ruling *ruling,
                  const char *rule) {
  cleanup_arena struct arena arena = gateway_scratch(gateway);
  if (is_news(gateway, to)) {
    (void)sandbox_tell(gateway->sandbox,
                       (struct event){EVENT_BLOCKED, destination_text(&arena, to),
                                      rule ? rule : ruling_describe(&arena, ruling), ruling_cure(&arena, ruling, to)});
  }
}
