/* Where a build happens: a directory in our state that one build at a time may use, and the programs run on it. */
#pragma once

#include "feature/image/embedded.h"
#include "feature/image/settings.h"
#include "plan/plan.h"

struct builder {
  struct arena *arena;
  const struct plan *plan;
  struct failure *why;
  struct image_settings order;
  const char *directory;
  struct strings floating; /* the sources that are not held to the cutoff */
  struct strings scrap;    /* images to remove at the end */
  const char *alias;       /* from builder_alias */
  int turn;                /* the descriptor that keeps other builds waiting */
};

/* Waits for any other build. Close it even if this fails. */
bool builder_open(struct builder *builder, const struct plan *plan, struct failure *why);
/* Tidies up, and then obeys a signal that has arrived meanwhile. */
void builder_close(struct builder *builder);

/* A line of progress, on stderr. */
__attribute__((format(printf, 2, 3))) void builder_say(const struct builder *builder, const char *format, ...);
/* After a source has failed: lets it float if that is allowed, and says so. Otherwise adds the cures to the failure. */
bool builder_float(struct builder *builder, const char *source, const char *consequence, const char *cure);

const char *builder_path(const struct builder *builder, const char *name);
bool builder_unpack(struct builder *builder, const char *folder, const struct embedded *files);
/* A file for steps.sh, which takes an empty one as absent. NULL is empty. */
bool builder_give(struct builder *builder, const char *name, const char *contents);
/* A file's text; or NULL. */
const char *builder_read(struct builder *builder, const char *name);

/* Runs argv[0], an absolute path, with its stdout in the file `output` and its stderr in the file `errors`. For NULL,
 * each goes to our stderr. Returns the exit status, or -1. */
int builder_run(struct builder *builder, const char *const *argv, const char *output, const char *errors);
/* These take `task` for the failure's sake: "install the Debian packages". */
bool builder_podman(struct builder *builder, const char *const *words, const char *task);
/* A name of our own for an image, until the next call; or NULL. An interrupted `podman build` leaves its container
 * behind, named after the image that it started from, and this is how we know ours. */
const char *builder_alias(struct builder *builder, const char *image);
/* Runs a step of steps.sh in a throwaway container, with its answer in the file `output`. */
bool builder_step(struct builder *builder, const char *image, const char *step, const char *output, const char *task);
