/* The process that holds a name. It keeps at most one sandbox open, and lets calls in; each of those has a supervisor
 * of its own, which is a guest here. holder.c has the connections, admission.c decides what the name stands for, and
 * keeper.c opens and closes the sandbox. */
#pragma once

#include "sandbox/lasting/protocol.h"
#include "sandbox/lasting/shape.h"
#include "sandbox/lasting/terms.h"
#include "sandbox/sandbox.h"

enum guest_state {
  GUEST_UNKNOWN, /* it has yet to show the key */
  GUEST_GREETED,
  GUEST_WAITING,  /* for a way in */
  GUEST_INSIDE,   /* its call runs in the sandbox */
  GUEST_ALONE,    /* or in one of its own */
  GUEST_LEAVING,  /* it waits for what there is to tell */
  GUEST_FINISHED, /* it is checking what its command did */
  GUEST_WATCHING,
  GUEST_GRANTER, /* it waits for the sandbox to follow new terms */
  GUEST_STOPPER, /* it waits for the end of a job, or of all */
};

struct guest {
  struct control control;
  struct holder *holder;
  struct guest *next;
  enum guest_state state;
  int flags; /* KNOCK_ */
  int job;   /* its number, or that of the one which a stopper waits for; else 0 */
  int pid;
  int editor;         /* the process for which it watches; else 0 */
  unsigned long call; /* its number in the sandbox, while it is inside */
  bool checked;       /* it has checked what its command did */
  bool suspended;
  unsigned replans;          /* that it has yet to confirm */
  unsigned serial;           /* of the policy that it has been accepted under */
  long long began, deadline; /* the second once it has been told to stop; else 0 */
  char shape[SHAPE_SIZE];    /* of its Plan */
  char *command;             /* from malloc */
};

struct holder {
  uv_loop_t *loop;
  struct arena *arena; /* for what lasts as long as we do */
  const char *program, *link, *name;
  struct evaluator (*evaluator)(struct arena *arena);
  bool owned;           /* by a chat or an agent */
  bool stopping;        /* the name has been given up */
  struct guest *guests; /* the oldest first */
  struct news *news;    /* for a watcher that comes later, the oldest first */
  int last_job;
  uv_timer_t timer;
  long long idle_since; /* 0 while it is not */

  long long replan_deadline; /* until when the calls may take to watch what is newly writable; else 0 */

  struct terms *terms; /* what the name stands for; NULL until the first call */
  unsigned serial;     /* counts its policies */

  enum { SANDBOX_CLOSED, SANDBOX_OPENING, SANDBOX_OPEN, SANDBOX_CLOSING } phase;
  struct sandbox sandbox;
  struct terms *first, *applied; /* what it was launched with, and what it follows now */
  bool served;                   /* a call has been let in */
  bool too_loose;                /* for the terms, so no call may join it */
  struct failure unchanged;      /* why it does not follow them */
};

#define guests_each(each, holder) for (struct guest *each = (holder)->guests; each; each = each->next)

/* Runs until the name is given up. It has the descriptors of protocol.h. Returns an exit status. */
int holder_run(struct arena *arena, const char *program, const char *link,
               struct evaluator (*evaluator)(struct arena *arena));

/* holder.c */
/* The text may be NULL. */
void guest_send(struct guest *self, struct frame frame, const char *text);
void guest_tell(struct guest *self, const struct event *event);
static inline bool guest_runs(const struct guest *self) {
  return self->state == GUEST_INSIDE || self->state == GUEST_ALONE;
}
/* For a frame that needs an answer even if the user has suspended the call. */
void guest_rouse(const struct guest *self);
void guest_stop(struct guest *self, const char *reason);
size_t holder_count(const struct holder *self, enum guest_state state);
/* Does whatever has become possible. Call it after anything has happened. */
void holder_settle(struct holder *self);

/* admission.c */
void admission_knock(struct guest *guest, int flags, const struct strings *words);
void admission_weigh(struct guest *guest, const struct frame *frame, const struct strings *words);
/* Builds the Plan again, from other words if there are any. */
bool admission_renew(struct holder *self, const struct strings *words, struct failure *why);
/* Frees the terms that nothing points into. */
void admission_tidy(struct holder *self);

/* keeper.c */
void keeper_admit(struct guest *guest);
/* Makes a sandbox that is in use follow the terms. */
bool keeper_update(struct holder *self, struct failure *why);
void keeper_close(struct holder *self);
/* Has the services finish what a guest that was killed has left undone. */
void keeper_recover(struct holder *self);

/* audience.c */
bool audience_hear(void *holder, const struct event *event);
void audience_relay(struct holder *self, const struct event *event);
void audience_admit(struct guest *watcher, int editor);
void audience_forget(struct holder *self);

/* listing.c */
const char *holder_listing(const struct holder *self, struct arena *arena);
