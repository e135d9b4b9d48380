/* Failures of everyday tools whose own words do not point to the sandbox. */
#pragma once

#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

/* Has the scanner look for the failures that this Plan can cause. */
void tool_notes_prepare(const struct plan *plan, struct scanner *scanner);
/* The host's files behind each "command not found": the program on PATH, and its interpreter. */
struct strings missing_programs(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                                const struct outcome *outcome);
/* It goes by the refusals that the outcome has. */
void tool_notes(const struct plan *plan, const struct exec_spec *exec, const struct scanner *scanner,
                struct outcome *outcome);
