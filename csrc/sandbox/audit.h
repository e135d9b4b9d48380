/* The audit log: JSON Lines, in one file for each day and machine, so that pruning never rewrites a file and
 * a home on NFS has one writer's machine for each. */
#pragma once

#include "sandbox/job.h"

enum { AUDIT_FORMAT = 1 };

/* A folder of the state directory. A feature may have another, which is pruned by itself. */
#define AUDIT_RUNS "log"

struct audit {
  struct host *host;
  struct value *record;
  long long began;
  const char *folder;
  double retain_days; /* 0 for as long as it fits */
};

/* The record of a job, not yet written. */
struct audit audit_describe(const struct sandbox_spec *sandbox, const struct exec_spec *exec);
/* A run is recorded as it starts as well, so that killing the supervisor hides nothing. */
struct audit audit_begin(const struct sandbox_spec *sandbox, const struct exec_spec *exec);
bool audit_end(struct audit *audit, const struct outcome *outcome, struct failure *why);
/* For a check that was made while the command ran, or after the supervisor had gone. `launch` is the run's record. */
void audit_check(struct host *host, const struct value *launch, const struct strings *alarms);
/* The log's files, oldest first. */
struct strings audit_files(struct host *host, const char *folder);
bool audit_append(const struct audit *audit, const char *event, struct failure *why);
/* Removes what is too old or too much. Starting a new file does this too. */
void audit_prune(const struct audit *audit);
