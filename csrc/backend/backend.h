/* A backend says what it would lose of a Plan, and turns a Plan into an argv. */
#pragma once

#include "plan/plan.h"

struct backend;

/* One backend as it can be had on this machine. */
struct choice {
  const char *name;              /* NULL when the command runs unconfined */
  const struct backend *builtin; /* NULL for one registered from Lua */
  const char *program;           /* absolute, for a backend that has one */
  bool reduced;                  /* the backend's second-best way of starting */
};

/* What runs inside: enter, its options and the command. */
struct inner {
  struct strings argv;
  bool supervised; /* enter stays as the first process and talks to the supervisor */
  bool terminal;   /* its input and output are the supervisor's pseudo-terminal */
};

/* For a start that fails, and prints the symptom. */
struct cure {
  const char *symptom, *cure;
};

struct backend {
  const char *name, *description;
  int priority;
  enum key_id program_key; /* the setting that names its program; KEY_COUNT if enter is all it needs */
  const char *install;     /* what to do when that is missing */
  bool needs_supervisor, without_mounts;
  bool bridges;             /* it makes a network namespace that the supervisor can serve */
  bool runs_image;          /* the root is an image's, which makes it portable too */
  bool covers;              /* it can mount a file over any other, and has private directories to write one in */
  int proof_timeout_ms;     /* 0 for the usual */
  const struct cure *cures; /* ends with an empty one; may be NULL */
  /* The hooks from here to `loses` may be NULL. This one says whether the kernel has what it needs. */
  bool (*present)(const struct plan *plan, struct failure *why);
  /* What it is started with, if it cannot be the command's environment; enter is then handed that. */
  const char *const *(*own_environment)(const struct plan *plan);
  /* What it refuses, for the sake of a key, although the Plan allows it; or NULL. That is never a hard loss. */
  const char *(*narrows)(const struct plan *plan, enum key_id key);
  void (*add_risks)(const struct plan *plan, struct strings *risks);
  bool (*add_options)(const struct plan *plan, struct strings *options, struct failure *why); /* for enter */
  /* NULL when it enforces the key as this Plan has it, else what would happen instead. */
  const char *(*loses)(const struct plan *plan, enum key_id key);
  bool (*wrap)(const struct plan *plan, const struct choice *choice, const struct inner *inner, struct strings *argv,
               struct failure *why);
  const char *reduce_on, *reduced_loss; /* the complaint that calls for the reduced way, and its price */
};

extern const struct backend bwrap_backend, firejail_backend, landlock_backend, podman_backend;
extern const struct backend *const builtin_backends[]; /* NULL-terminated */

const struct backend *backend_named(const char *name);
/* A program to run outside the sandbox, or NULL; never where a command could have put one. */
const char *program_on_path(const struct plan *plan, const char *name);
/* The same, in another list like PATH. */
const char *program_search(const struct plan *plan, const char *directories, const char *name);
/* The same, for a setting that holds a name or an absolute path. `install` says what to do when it is missing. */
const char *program_named_by(const struct plan *plan, enum key_id key, const char *install, struct failure *why);
/* PATH for such a program, which may look up others. */
const char *path_without_planted(const struct plan *plan);
/* Whether it makes the kind of root that the Plan has. NULL stands for one registered from Lua. */
static inline bool backend_suits_root(const struct backend *backend, const struct plan *plan) {
  return (backend && backend->runs_image) == (plan->image != NULL);
}
/* Finds the backend's program; never where a command could have put one. */
bool backend_locate(const struct plan *plan, struct choice *choice, struct failure *why);
/* Makes one real launch, in which a write has to be refused. May settle on the reduced way. */
bool backend_prove(const struct plan *plan, struct choice *choice, struct failure *why);
/* What a backend printed as it failed to start, with the cure. */
const char *backend_diagnose(struct arena *arena, const struct choice *choice, const char *output);

/* What firejail and Landlock both lose of a key; `otherwise` for one that they do not treat alike. */
const char *fallback_loss(const struct plan *plan, enum key_id key, const char *otherwise);

/* A command that is running can make a guarded name such as .envrc, and swap it for a link as the next launch mounts
 * it. Where that could show a file that is out of reach, these options have enter check each mount's source. */
void bwrap_confirm_mounts(const struct plan *plan, struct strings *options);
/* The options that make enter confirm this Plan and finish applying it. */
bool enter_options(const struct plan *plan, const struct choice *choice, struct strings *options, struct failure *why);
/* A flat argv that needs no supervisor. */
bool backend_wrap(const struct plan *plan, const struct choice *choice, const char *const *command,
                  struct strings *argv, struct failure *why);
