/* pasta and nft, run for one sandbox. */
#pragma once

#include "feature/net/linux/inside.h"
#include "feature/net/ruleset.h"
#include "plan/plan.h"

struct tools {
  struct arena *arena;
  const char *pasta, *nft;
  struct process running; /* pasta */
  int complaints;
};

/* Gives a program a bare environment and a session of its own, and has it die with us. */
struct child as_tool(struct child child);
bool tools_locate(struct tools *tools, const struct plan *plan, struct failure *why);
bool firewall_load(const struct tools *tools, const struct inside *inside, const char *ruleset, struct failure *why);
struct destinations firewall_refused(const struct tools *tools, const struct inside *inside);
/* Returns once the namespace is connected. Only a proof lets the gateway's address stand for the host's loopback. */
bool pasta_start(struct tools *tools, const struct inside *inside, bool for_proof, struct failure *why);
void pasta_stop(struct tools *tools);
/* Drops the record of the proof, after a launch has shown it wrong. */
void filter_forget(const struct plan *plan);
