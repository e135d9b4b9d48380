#pragma once

#include "launch/job.h"
#include "launch/scanner.h"
#include "launch/watch.h"

/* Starts the job's command under its backend, and stays until no process of it is left. */
void supervise(const struct job *job, struct scanner *scanner, struct snapshot *before, struct outcome *outcome);
