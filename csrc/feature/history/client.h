/* Having the recorder put what changes between two moments down to one cause. These block. */
#pragma once

#include "feature/history/protocol.h"
#include "plan/plan.h"

struct recording {
  const struct plan *plan;
  const struct value *cause;
  unsigned flags; /* BEGIN_ */
  long entry, steps_from;
  int holder;                                    /* a process id, or 0 */
  int lifeline;                                  /* or -1 */
  void (*tell)(void *context, const char *text); /* of progress, and of what is not covered */
  void *context;
  bool masks; /* the backend does hide env files */
  int socket; /* -1 unless it has begun */
};

struct recorded {
  const char *id, *summary, *lost; /* each may be NULL */
  size_t entries;
  bool deleted_much;
};

/* For something that is not confined, and ends soon. */
struct recording recording_new(const struct plan *plan, const struct value *cause,
                               void (*tell)(void *context, const char *text), void *context);
bool recording_begin(struct recording *self, struct failure *why);
/* The same, after the recorder has gone. */
bool recording_resume(struct recording *self, struct failure *why);
/* NULL if the recorder has gone. */
const struct landmarks *recording_landmarks(struct recording *self);
bool recording_end(struct recording *self, bool finished, struct recorded *result, struct failure *why);
