/* The part of a feature that both the editor's module and the program have. See features.def. */
#pragma once

#include "plan/plan.h"

struct backend;
struct checkup;
struct choice;
struct setup;

/* Each member may be NULL. */
struct feature {
  /* Before any rule. */
  void (*choose_root)(struct plan *plan);
  /* After the rules of the settings and the guards. */
  bool (*add_rules)(struct plan *plan, struct failure *why);
  /* After every rule that hides, for a feature that has to know them all. */
  bool (*add_last_rules)(struct plan *plan, struct failure *why);
  const struct backend *backend;
  /* Whether this machine can give what the Plan's network asks of the feature. */
  bool (*prove_network)(const struct plan *plan, const struct choice *choice, struct failure *why);
  /* Writes the files that a launch needs, and adds its mounts and options. */
  bool (*prepare)(struct setup *setup, struct failure *why);
  /* The files and directories, beside the Plan's, after a change to which `prepare` would do something else. */
  void (*list_inputs)(const struct plan *plan, struct strings *paths);
  /* One sentence for the "Protected" list that status opens with; or NULL. */
  const char *(*protection)(const struct plan *plan);
  /* Adds fields to status, and sentences to its "At risk" list. Doctor shows those too. */
  void (*describe)(const struct plan *plan, struct value *status, struct strings *risks);
  /* For doctor. */
  void (*check)(struct checkup *checkup);
};

#define FEATURE(name) extern const struct feature name##_feature;
#include "features.def"

extern const struct feature *const features[]; /* NULL-terminated */

#define features_each(each) for (const struct feature *const *each = features; *each; each++)
