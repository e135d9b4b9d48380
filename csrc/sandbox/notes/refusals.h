#pragma once

#include "backend/setup.h"
#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

/* Finds which of the errors that a command printed the Plan accounts for, and writes notes about those. */
/* Has the scanner look for the names of the variables that the policy removes. */
void refusals_prepare(const struct plan *plan, struct scanner *scanner);
void refusals_explain(const struct setup *setup, const struct exec_spec *exec, const struct scanner *scanner,
                      struct outcome *outcome);
/* Only finds the refusals, in lines from a command that may still be running. */
void refusals_examine(const struct setup *setup, const struct exec_spec *exec, const struct sighting *sightings,
                      size_t count, struct outcome *outcome);
