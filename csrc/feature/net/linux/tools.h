/* pasta and nft, run for one sandbox. */
#pragma once

#include "feature/net/linux/inside.h"
#include "feature/net/ruleset.h"
#include "plan/plan.h"

struct pasta {
  struct process running;
  int complaints;
};

#define PASTA_STOPPED ((struct pasta){.complaints = -1})

/* Gives a program a bare environment and a session of its own, and has it die with us. */
struct child as_tool(struct child child);
const char *nft_locate(const struct plan *plan, struct failure *why);
const char *pasta_locate(const struct plan *plan, struct failure *why);
bool firewall_load(struct arena *arena, const char *nft, const struct inside *inside, const char *ruleset,
                   struct failure *why);
/* Returns once the namespace is connected. Only a proof lets the gateway's address stand for the host's loopback. */
bool pasta_start(struct arena *arena, struct pasta *self, const char *program, const struct inside *inside,
                 bool for_proof, struct failure *why);
void pasta_stop(struct pasta *self);
/* Drops the record of the proof, after a launch has shown it wrong. */
void filter_forget(const struct plan *plan);
