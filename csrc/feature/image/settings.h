/* What the settings ask of the image, checked. */
#pragma once

#include "policy/policy.h"

struct base_name {
  const char *repository; /* with its registry */
  const char *hub_path;   /* NAMESPACE/NAME, for an image of Docker Hub; or NULL */
  const char *tag;        /* each * stands for a number */
  const char *digest;     /* or NULL */
  bool local;
};

struct image_settings {
  struct base_name base;
  struct strings packages, npm, python; /* sorted; the agents are among them */
  bool uv, may_float;
  const char *cutoff;                             /* NULL without a cooldown */
  const char *hub, *snapshot, *pypi, *pypi_files; /* with no slash at the end */
  const struct value *asked;                      /* what a lock records of all this */
};

bool image_settings_read(struct arena *arena, const struct policy *policy, struct image_settings *order,
                         struct failure *why);
/* Whether something that was published at this time, which has SHAPE_TIME, is old enough. */
bool order_admits(const struct image_settings *order, const char *time);
