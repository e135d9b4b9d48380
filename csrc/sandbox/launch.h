#pragma once

#include "sandbox/job.h"

/* Runs a job from start to finish: prepares, logs, supervises, checks and explains. */
struct outcome launch(const struct job *job);
