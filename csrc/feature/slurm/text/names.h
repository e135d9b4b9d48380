/* The names that jobs go by: their tags, their ids, and the patterns for their files. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

enum { TAG_DIGITS = 16 };

/* "[flemma1:PROJECT:SESSION]", which ends the comment of each job that a sandbox submits. 1 is the version. */
const char *tag_write(struct arena *arena, const char *project, const char *session);
/* Whether a comment ends with a tag of this project, and of this session unless that is NULL. */
bool tag_matches(const char *comment, const char *project, const char *session);
/* A listing as it would be without the tags. */
const char *tags_remove(struct arena *arena, const char *listing);

/* Adds each part of a list such as "5,6_[1,3],7.batch". Each starts with a job's id, and names nothing beyond that job.
 */
bool job_list_read(struct arena *arena, const char *list, struct strings *jobs, struct failure *why);

/* Whether a stream of srun's is given as digits alone, which name a task if there is such a task, and else a file. */
bool is_task_number(const char *stream);
/* Fills in %j and the like, as Slurm would, from the variables of a running task. */
const char *pattern_expand(struct arena *arena, const char *pattern, const struct strings *variables);
