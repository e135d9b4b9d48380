/* What a name stands for: one caller's job, with the Plan that it gave. Each has an arena of its own. */
#pragma once

#include "sandbox/job.h"

struct terms {
  struct arena arena;
  struct terms *older;
  struct strings words; /* those of a HOLDER_JOB */
  struct job job;
  const char *shape, *policy; /* see shape.h */
  bool plain;                 /* its caller gave no options */
  bool shareable;             /* see shape.h */
  bool used;                  /* for a launch, or tried for an update */
};

/* Copies the words. Our environment is then the caller's, for as long as the terms last or until terms_enter. */
struct terms *terms_read(const struct arena *model, const char *program, struct evaluator (*evaluator)(struct arena *),
                         const struct strings *words, struct failure *why);
void terms_enter(const struct terms *self);
void terms_free(struct terms *self);
static inline const struct plan *terms_plan(const struct terms *self) {
  return self->job.sandbox.request->plan;
}
/* One line for each way in which the old ones allow more. */
struct strings terms_lost(const struct terms *old, struct terms *next);
/* One for each path that the old ones leave more open, if both were read just now. */
struct strings terms_exposed(const struct terms *old, struct terms *next);
