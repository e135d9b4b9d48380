/* The wrapped job: what Slurm is given in place of a command's script or command line. It is the policy and the work as
 * data, for `flemma-sandbox slurm-job` to launch on the node. It may wait in the queue for days, so it has a version.
 */
#pragma once

#include "feature/slurm/inside/protocol.h"
#include "sandbox/job.h"

/* It covers what job_encode writes too. Every later release has to go on reading each format. */
enum { WRAPPED_FORMAT = 1 };

struct work {
  const char *script;     /* NULL for srun */
  struct strings command; /* for a script, its name and arguments */
  struct strings environment;
  const char *submitted_in, *directory, *session;
  const char *files[STREAM_COUNT]; /* patterns; NULL leaves the stream as Slurm has it */
  bool appends;
};

/* One line of JSON. */
const char *wrapped_encode(const struct sandbox_spec *submitter, const struct work *work, struct failure *why);
/* A batch script that hands itself to our program. Nothing of the work is in a place where a shell would read it. */
const char *wrapped_script(struct arena *arena, const char *program, const char *wrapped);
/* Variables that carry it through srun, which has no script. */
struct strings wrapped_variables(struct arena *arena, const char *wrapped);
/* Reads it from a batch script, or else takes it out of the environment. The job still needs a backend. */
bool wrapped_read(struct arena *arena, const char *script_path, const char *program, const struct evaluator *evaluator,
                  struct job *job, struct failure *why);
