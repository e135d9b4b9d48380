/* A backend lists what it can enforce, and compiles a Plan into the command line that starts enter under it. */
#pragma once

#include "plan/plan.h"

struct backend;
struct launch;
struct setup;

/* One backend as it can be had on this machine. */
struct choice {
  const char *name;              /* NULL when the command runs unconfined */
  const struct backend *builtin; /* NULL for one registered from Lua */
  const char *program;           /* absolute, for a backend that has one */
  bool reduced;                  /* the backend's second-best way of starting */
};

/* A backend's word on one capability. With no `loss`, it does not have it. */
struct claim {
  /* NULL when the key is enforced as this Plan has it, else what would happen instead. */
  const char *(*loss)(const struct plan *plan, enum key_id key);
  const char *instead; /* what happens without the capability; may be NULL */
};

/* For a start that fails, and prints the symptom. */
struct cure {
  const char *symptom, *cure;
};

struct backend {
  const char *name, *description;
  int priority;
  struct claim claims[CAPABILITY_COUNT];
  const char *lack;          /* what is said of any other capability */
  enum key_id program_key;   /* the setting that names its program; KEY_COUNT if enter is all it needs */
  enum key_id arguments_key; /* the setting, if any, with the user's own arguments for that */
  const char *install;       /* what to do when the program is missing */
  bool needs_supervisor, without_mounts;
  bool foreign_root;        /* which makes it portable too */
  bool covers;              /* it can mount a file over any other, and has private directories to write one in */
  int proof_timeout_ms;     /* 0 for the usual */
  const struct cure *cures; /* ends with an empty one; may be NULL */
  const char *reduce_on, *reduced_loss; /* the complaint that calls for the reduced way, and its price */

  /* Adds its command line, up to and including enter's path, and its options for enter. It changes nothing. */
  bool (*compile)(const struct setup *setup, struct launch *launch, struct failure *why);
  /* The others may be NULL. This one does whatever has to exist before `compile`. */
  bool (*prepare)(struct setup *setup, struct failure *why);
  /* Whether the kernel has what it needs. */
  bool (*present)(const struct plan *plan, struct failure *why);
  /* What it is started with, if it cannot be the command's environment; enter is then handed that. */
  const char *const *(*own_environment)(const struct plan *plan);
  /* What it refuses, for the sake of a key, although the Plan allows it; or NULL. That is never a hard loss. */
  const char *(*narrows)(const struct plan *plan, enum key_id key);
  void (*add_risks)(const struct plan *plan, struct strings *risks);
};

extern const struct backend bwrap_backend, firejail_backend, landlock_backend;

/* The built-in backends, the best first; NULL past the last. */
const struct backend *backend_at(size_t index);
const struct backend *backend_named(const char *name);

/* For a capability that holds under every Plan. */
const char *no_loss(const struct plan *plan, enum key_id key);
/* For CAN_SHIM, with mounts to cover the installed programs and without. */
const char *shim_loss_covered(const struct plan *plan, enum key_id key);
const char *shim_loss_on_path(const struct plan *plan, enum key_id key);

/* In these, NULL stands for a backend registered from Lua. */
static inline bool backend_can(const struct backend *backend, enum capability capability) {
  return backend && backend->claims[capability].loss;
}
static inline bool backend_has_mounts(const struct backend *backend) {
  return backend && !backend->without_mounts;
}
static inline bool backend_suits_root(const struct backend *backend, const struct plan *plan) {
  return (backend && backend->foreign_root) == plan->root.foreign;
}

/* NULL when it enforces the key as this Plan has it, else what would happen instead. */
const char *backend_loss(const struct backend *backend, const struct plan *plan, enum key_id key);
/* Finds the backend's program; never where a command could have put one. */
bool backend_locate(const struct plan *plan, struct choice *choice, struct failure *why);
/* Makes one real launch, in which a write has to be refused. May settle on the reduced way. */
bool backend_prove(const struct plan *plan, struct choice *choice, struct failure *why);
/* What a backend printed as it failed to start, with the cure. */
const char *backend_diagnose(struct arena *arena, const struct choice *choice, const char *output);
