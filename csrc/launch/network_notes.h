#pragma once

#include "launch/job.h"
#include "launch/scanner.h"

/* Turns the connections that were blocked into refusals and notes, and explains errors that the mode accounts for. */
void network_notes(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome);
