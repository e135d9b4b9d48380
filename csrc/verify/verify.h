/* Proving a Plan: each probe is tried unconfined, as its control, and then in a real launch. */
#pragma once

#include "sandbox/job.h"

enum { VERIFY_FORMAT = 1 };

/* Has a backend registered from Lua wrap the job's command. The decoys in `read_only` and `hidden` are protected as
 * well as what the editor's own Plan has. */
typedef bool verify_wrapper(struct job *job, const struct strings *read_only, const struct strings *hidden,
                            struct failure *why);

/* The job brings a request and a selection. Returns the report that doc/checking.md describes, or NULL when the probes
 * could not run. After a signal it clears up and then dies of that signal. */
const struct value *verify(struct job *job, verify_wrapper *wrap, struct failure *why);
