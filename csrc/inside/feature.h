/* The part of a feature that runs in enter. See features.def. */
#pragma once

#include "inside/enter.h"

struct enter_option {
  const char *name;
  int arguments;
  struct strings *values; /* in the order given; a flag collects its own name */
};

/* Each member may be NULL. */
struct inside_feature {
  const struct enter_option *options; /* ends with an empty one */
  /* enter is many programs. This exits if argv calls for one of the feature's; else it says how many words it took. */
  int (*take_over)(struct arena *arena, int argc, char **argv);
  /* Once the process is confined and has its variables. */
  void (*arrange)(struct arena *arena);
  /* Last of all. Returns the command, or another in its place. */
  const char *const *(*start)(struct arena *arena, const char *const *command);
};

#define INSIDE(name) extern const struct inside_feature name##_inside;
#include "features.def"
