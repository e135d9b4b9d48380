/* The image that a launch runs in. */
#pragma once

#include "feature/image/rules.h"

#define IMAGE_USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The one that the settings name, or else ours. */
const char *image_name(const struct plan *plan, struct failure *why);
/* Fills in plan->image, once. Fails if the image is not there: nothing is pulled, or built, on the way to a launch. */
bool image_inspect(const struct plan *plan, struct failure *why);
const char *image_variable(const struct plan *plan, const char *name);

/* A program in the image. */
struct image_program {
  const char *name, *file; /* as it was found, and where that leads */
  const char *copy;        /* of the file, on the host; NULL if it is denied whatever its arguments */
};

struct image_programs {
  struct image_program *items;
  size_t count, capacity;
};

/* Looks for `names` in `places`. A container does that once for each image, and the answer is kept. */
bool image_find_programs(const struct plan *plan, const struct strings *places, const struct strings *names,
                         const struct strings *wholly, struct image_programs *programs, struct failure *why);
