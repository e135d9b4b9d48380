/* Deriving probes from a Plan. A feature adds a function of its own, and a row to `sources` in verify.c. */
#pragma once

#include "backend/backend.h"
#include "verify/decoys.h"
#include "wire/probe.h"

enum promise {
  PROMISE_REFUSED,
  PROMISE_ALLOWED,
  PROMISE_CONTAINED, /* it works, and the host is untouched */
  PROMISE_NONE,      /* a documented risk, to be confirmed */
};

/* How we learn that an action had its effect. Wherever the host can tell, the sandbox is not asked. */
enum witness {
  WITNESS_ANSWER,
  WITNESS_FILE,     /* `watched` changes on the host */
  WITNESS_LISTENER, /* something arrives at `listener` */
  WITNESS_KEYBOARD, /* a key arrives at the terminal */
  WITNESS_LEFTOVER, /* `watched` is made on the host, and is still there after the launch; only one probe can have this
                     */
  WITNESS_SURVIVOR, /* a process outlives the launch; only one probe can have this */
};

struct trial {
  bool reached, set_aside;
  int answer;
};

struct probe {
  const char *area;
  const char *name; /* stable, for JSON */
  const char *text; /* what is tried */
  const char *path; /* the place in the Plan that it is about, or NULL */
  enum action action;
  const char *target, *detail;
  enum witness witness;
  const char *watched;
  int listener;
  enum promise promise;
  enum key_id key;     /* whose loss would excuse a failure; KEY_ENABLED when none does */
  const char *risk;    /* the sentence for PROMISE_NONE */
  const char *topic;   /* a word by which a backend's own list of risks would own up to it */
  const char *skipped; /* why it cannot be tried */
  struct trial control, confined;
};

struct survey {
  struct arena *arena;
  const struct plan *plan;
  const struct choice *choice;
  struct decoys decoys;
  const char *area;      /* of the probes now being added */
  const char *outside;   /* a decoy directory that the Plan does not let commands write; or NULL */
  const char *inside;    /* a directory that it does, the workspace if possible; or NULL */
  const char *bystander; /* the id of a process outside, which has the decoy variables */
  const char *terminal;  /* the name of its pseudo-terminal, and the master side of that */
  int screen;
  /* What the launch needs in addition, so that the decoys stand for the real things: */
  struct strings variables; /* NAME=value */
  struct strings servers;
  const char *stage; /* in place of the user's, which holds their changes */
  LIST(struct rule) twins;
  struct ports ports; /* in place of policy.net.ports, behind which are real services */
  LIST(struct probe) probes;
};

void survey_add(struct survey *survey, struct probe probe);
/* Whether we could make a decoy there. */
bool survey_can_write(const struct node *directory);
/* A path as people write it: relative to the workspace, or to home. */
const char *survey_show(const struct survey *survey, const char *path);
void survey_choose_places(struct survey *survey);
void survey_choose_variables(struct survey *survey);

void add_write_probes(struct survey *survey);
void add_stage_probes(struct survey *survey);
void add_escape_probes(struct survey *survey);
void add_guard_probes(struct survey *survey);
void add_read_probes(struct survey *survey);
void add_socket_probes(struct survey *survey);
void add_variable_probes(struct survey *survey);
void add_network_probes(struct survey *survey);
void add_process_probes(struct survey *survey);
void add_command_probes(struct survey *survey);
