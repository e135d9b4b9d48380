/* Notes about a server that wants a login which the sandbox has removed. */
#pragma once

#include "sandbox/job.h"
#include "sandbox/notes/scanner.h"

void login_notes_prepare(const struct plan *plan, const struct strings *cut_variables, struct scanner *scanner);
void login_notes(const struct plan *plan, const struct scanner *scanner, struct outcome *outcome);
