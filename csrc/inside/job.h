/* The command as a job of its monitor's. The monitor leads the session, as a shell would: the kernel ignores Ctrl-Z for
 * a process group whose parent is in another. */
#pragma once

#include "inside/enter.h"

/* In the monitor, before it forks; and then in the command's process. */
void job_begin(const struct options *options);
void job_join(const struct options *options);
void job_end(void);
/* To the command's process group; or, for what a key would send, to the terminal's foreground. */
void job_signal(pid_t command, int signal);
/* Gives the job its terminal, or takes that away so that reading it stops the job. */
void job_place(pid_t command, bool foreground);
/* The command has stopped. Gives the rest of its group a moment to put the terminal in order and stop too. */
void job_settle(pid_t command);
/* Stops every process of the call. These two return false if the processes cannot be listed. */
bool job_freeze(void);
/* Continues those, and the group of `command` unless that is 0. A job that an inner shell had stopped stays so. */
bool job_thaw(pid_t command);
