/* The stage's part in a launch. */
#pragma once

#include "launch/job.h"
#include "stage/stage.h"

/* Waits for the stage, and fits the Plan's mounts to what is staged. On failure, the outcome says why. */
bool stage_begin_run(struct stage *stage, const struct job *job, struct outcome *outcome);
void stage_end_run(struct stage *stage, struct outcome *outcome);
