/* What our own image is made from, and whether it has been. feature/image builds it. */
#pragma once

#include "plan/plan.h"

#define IMAGE_REPOSITORY "localhost/flemma-sandbox"
#define LABEL_BUILT "flemma-sandbox.built"
#define LABEL_CUTOFF "flemma-sandbox.cutoff"
#define LABEL_BASE "flemma-sandbox.base"
#define LABEL_FLOATING "flemma-sandbox.floating"

/* Of the files in feature/image/recipe, and of enter's sources. The build defines them. */
extern const char recipe_files_digest[], enter_files_digest[];

struct recipe {
  const char *tag;              /* holds a hash of every input but the date */
  const char *lock_path, *lock; /* the lock file and its text, unchecked; NULL when none is named */
};

/* Runs nothing, and needs no Plan. */
bool recipe_read(struct host *host, const struct policy *policy, struct recipe *recipe, struct failure *why);
/* The name of the image that these settings call for, whether or not it has been built. */
const char *recipe_tag(const struct plan *plan, struct failure *why);
/* The host's path of an enter that runs in any Linux container. It may have yet to be built. */
const char *recipe_enter(const struct plan *plan);
/* Whether the file is a 64-bit ELF program that needs no loader. */
bool recipe_is_static(const char *path);

enum image_standing {
  IMAGE_NEVER_BUILT,
  IMAGE_STALE, /* an input has changed since the last build */
  IMAGE_CURRENT,
};

struct image_state {
  enum image_standing standing;
  const char *tag;   /* as recipe_tag gives it */
  const char *older; /* when stale: the latest image of ours; `tag` itself if only its local base has changed */
  bool locked;
  /* The rest are about the image that has `tag`, and are empty when there is none. */
  const char *id;
  const char *cutoff;      /* 2026-01-31; NULL if it was built with no cooldown */
  long built_days;         /* how long ago */
  struct strings floating; /* the sources that were not held to the cutoff */
};

/* Asks podman, once for a current image. */
bool recipe_state(const struct plan *plan, struct image_state *state, struct failure *why);
