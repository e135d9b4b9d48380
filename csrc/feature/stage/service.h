/* The stage's part in a launch. */
#pragma once

#include "feature/stage/stage.h"
#include "sandbox/job.h"

/* Waits for the stage, and fits the Plan's mounts to what is staged. On failure, the outcome says why. */
bool stage_begin_run(struct stage *stage, const struct job *job, struct outcome *outcome);
void stage_end_run(struct stage *stage, struct outcome *outcome);
