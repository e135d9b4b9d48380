/* Short helper processes whose output we wait for. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

#include <sys/types.h>

/* Reads fd to its end and reaps the process, which is killed when time runs out.
 * Returns its exit status (128+N for a signal), or -1. */
int process_collect(pid_t pid, int fd, int timeout_ms, struct buffer *output, struct failure *why);
/* Runs argv[0], an absolute path, with no input. Both of its output streams are collected. */
int process_capture(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                    struct failure *why);
/* The same with the streams apart. Only the start of the errors is kept. */
int process_output(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                   struct buffer *errors, struct failure *why);
