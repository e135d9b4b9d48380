/* The image that a launch runs in. */
#pragma once

#include "plan/plan.h"

struct image {
  const char *id;
  struct strings variables; /* NAME=value */
};

/* The one that the settings name, or else ours. */
const char *image_name(const struct plan *plan, struct failure *why);
/* Asks podman, once for each host. Fails if the image is not there: nothing is pulled, or built, on the way to a
 * launch. */
bool image_inspect(const struct plan *plan, struct image *image, struct failure *why);

extern const struct engine podman_engine;
