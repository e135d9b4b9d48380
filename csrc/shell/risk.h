/* What a command seems to do, going by its text. A label, never a permission. */
#pragma once

#include "shell/shell.h"

/* A command with none of these only reads. */
enum effect {
  EFFECT_WRITES = 1,
  EFFECT_NETWORK = 2,
  EFFECT_UNKNOWN = 4,
  EFFECT_DESTRUCTIVE = 8,
};

/* Absolute paths; any may be NULL. */
struct surroundings {
  const char *workspace, *home, *directory;
};

struct risk {
  unsigned effects;
  const char *reason;                      /* why it is destructive: "deletes the workspace" */
  const char *writer, *caller, *destroyer; /* the first command seen to write, use the network, or destroy */
};

struct risk risk_assess(struct arena *arena, const struct script *script, const struct surroundings *surroundings);
/* "reads", "writes, network", "destructive (deletes the workspace)" */
const char *risk_label(struct arena *arena, const struct risk *risk);
