#pragma once

#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

/* Turns the connections that were blocked into refusals and notes, and explains errors that the mode accounts for. */
void network_notes(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome);
