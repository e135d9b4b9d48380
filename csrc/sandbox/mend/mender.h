/* A mount holds a file, not a name: when the host replaces the file, as :w does, the name is uncovered inside. The
 * mender is a process that waits for that and mounts it again. It has no other work, so nothing can keep it waiting. */
#pragma once

#include "backend/registry.h"
#include "plan/plan.h"

/* Its descriptors. The table is the sandbox's mountinfo. */
enum { MENDER_SOCKET = 3, MENDER_NAMESPACE, MENDER_TABLE, MENDER_ROOT };

/* One byte each. It answers its own start, and each of these but REQUEST_IDLE, with REPORT_DONE. */
enum mender_request {
  REQUEST_BUSY,    /* a call is about to start */
  REQUEST_IDLE,    /* nothing runs, so that it need not wake */
  REQUEST_COLLECT, /* a call has ended */
  REQUEST_FINISH,  /* the same; it then lets go of the sandbox, and exits */
};

struct mender_report {
  enum { REPORT_DONE, REPORT_ALARM, REPORT_OUTDATED, REPORT_FAILED } kind;
  unsigned length; /* of the text that follows */
};

/* A guarded file or directory as it once was. */
struct kept_version;

/* A guarded name that a command may have written to while it was uncovered. */
struct breach {
  const char *path;
  const struct rule *rule;
  const struct kept_version *version; /* the last that was surely the user's; or NULL */
  long long since;                    /* in nanoseconds: the editor's earlier notes are of other saves */
  bool has_save;                      /* that version is the very save that uncovered it */
  bool was_absent;                    /* so nothing is put in its place */
  bool lifted;                        /* it has not been covered again */
  bool unwatched;                     /* only its time speaks against it */
  const struct strings *entries;      /* of a directory: the files that are in doubt */
  /* Mounts the file that is to take its place, while that has another name. */
  bool (*cover)(void *context, const char *path);
  void *context;
};

/* What judges and keeps the contents of guarded files, in the mender's process. The host has a scratch arena. */
struct restorer {
  const struct kept_version *(*remember)(struct arena *arena, const char *path, const struct rule *rule);
  /* Whether the user is known to have put there what is there now. */
  bool (*is_vouched)(struct host *host, const struct breach *breach);
  /* Hears that a name that was missing at launch is mounted from now on. */
  void (*adopt)(struct host *host, const struct plan *plan, const char *path);
  /* Gives the name to a copy of `version`, so that a descriptor or a hard link no longer leads to it. */
  void (*renew)(struct host *host, const struct plan *plan, const struct breach *breach, struct strings *alarms);
  /* Takes out what may not be the user's. */
  void (*undo)(struct host *host, const struct plan *plan, const struct breach *breach, struct strings *alarms);
};

struct mender_setup {
  const struct plan *plan;
  const struct restorer *restorer;
  bool busy; /* a command may be running already */
};

/* The process's function, which takes a mender_setup. */
int mender_run(const void *context);
/* Whether a sandbox of this backend has a mender, on this kernel. */
bool backend_mends(const struct choice *choice);
