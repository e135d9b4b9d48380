#pragma once

#include "sandbox/call.h"
#include "sandbox/hidden_check.h"
#include "sandbox/notes/scanner.h"

/* Starts the call's command under its backend, and stays until no process of it is left. */
void supervise(struct call *call, struct scanner *scanner, struct snapshot *before);
