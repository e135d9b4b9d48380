/* Turns the bytes that one side sends into the messages that each side gets. It touches no descriptor. */
#pragma once

#include "plan/plan.h"

/* The editor or the agent. */
struct party {
  const char *name;
  struct party *other;
  struct arena line_memory, queue_memory;
  struct buffer line;  /* what it has sent of its next message; of one past the limit, the two ends */
  bool too_large;      /* that message */
  struct buffer queue; /* for it to read */
  size_t delivered;    /* of the queue */
  size_t errors;       /* how many bytes of the queue are our own */
};

struct filter {
  const struct plan *plan;
  struct party editor, agent;
  void (*tell)(struct filter *filter, const char *refusal); /* for the user; the text is inert */
};

void filter_init(struct filter *filter, const struct plan *plan, void (*tell)(struct filter *, const char *));
void filter_feed(struct filter *filter, struct party *sender, const char *bytes, size_t length);
/* The party has read this much more of its queue. */
void filter_delivered(struct party *party, size_t length);
void filter_release(struct filter *filter);
