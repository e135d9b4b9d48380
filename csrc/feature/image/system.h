/* The base, and the Debian packages on it. */
#pragma once

#include "feature/image/builder.h"

struct system {
  const char *image; /* its id */
  const struct value *base, *snapshots;
  const char *architecture, *distribution, *suite;
  struct strings has;     /* what step_survey looks for */
  struct value *packages; /* every one that is installed, with its version */
};

/* Finds the base, pulling it if need be, and surveys it. `lock` may be NULL. */
bool system_start(struct builder *builder, const struct value *lock, struct system *system);
/* Tells steps.sh what to install: from the system's snapshots, or else from those of the cutoff. */
bool system_give_packages(struct builder *builder, struct system *system, const struct strings *packages);
/* Installs exactly the lock's packages; with no lock, those that the order asks for or needs. */
bool system_install(struct builder *builder, const struct value *lock, struct system *system);
/* Builds a stage of the Containerfile on an image, and gives the result's id; or NULL. */
const char *system_build(struct builder *builder, const char *from, const char *stage, const char *const *options,
                         const char *task);
