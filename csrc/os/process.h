/* Starting and ending children. Nothing here exits, or touches a signal handler, in the process that calls it. */
#pragma once

#include "base/failure.h"
#include "base/text.h"

#include <poll.h>
#include <sys/types.h>

enum { MOST_CHILD_DESCRIPTORS = 8, WAIT_FOREVER = -1 };

/* In place of a descriptor. For the last three, the other end is in the handle. */
enum { DEV_NULL = -1, SAME_AS_LAST = -2, PIPE_TO_CHILD = -3, PIPE_FROM_CHILD = -4, SOCKET_TO_CHILD = -5 };

enum {
  CHILD_CLOSES_REST = 1 << 0, /* of the descriptors */
  CHILD_OWN_SESSION = 1 << 1,
  CHILD_DIES_WITH_US = 1 << 2, /* on Linux */
  CHILD_DEFAULT_SIGNALS = 1 << 3,
  CHILD_SHIELDED = 1 << 4, /* the same, but it ignores those that ask a process to end */
  CHILD_DETACHED = CHILD_CLOSES_REST | CHILD_OWN_SESSION | CHILD_SHIELDED,
};

/* A program with no function, flags or directory is started without a fork, which is slow in the editor. Any other
 * has SIGPIPE at its default. */
struct child {
  const char *const *argv, *const *environment; /* argv[0] is a path */
  /* Runs in a copy of this process, once the rest is arranged. It returns the exit status, or 0 to go on to argv. */
  int (*function)(const void *context);
  const void *context;
  int descriptors[MOST_CHILD_DESCRIPTORS], descriptor_count; /* its own, from 0 on */
  unsigned flags;
  const char *directory;
  size_t largest_output; /* for process_run; 0 is 16 MiB */
};

#define DESCRIPTORS(...) .descriptors = {__VA_ARGS__}, .descriptor_count = sizeof((int[]){__VA_ARGS__}) / sizeof(int)

/* All zeros is no process, on which every function here does nothing. */
struct process {
  pid_t pid;                                   /* 0 once it has been reaped */
  int pidfd;                                   /* -1 where the kernel has none */
  int status;                                  /* its exit status, or 128+N for a signal; -1 while that is not known */
  int ends[MOST_CHILD_DESCRIPTORS], end_count; /* ours, under the numbers that the child has for its own */
};

/* Sets errno on failure. A child that fails after its fork says why on stderr, and exits with 127. */
bool process_start(struct process *process, struct child child);
/* Safe in a signal handler. */
void process_signal(const struct process *process, int signal);
/* Returns the status, which is -1 if it is still running. */
int process_wait(struct process *process, int timeout_ms);
/* Waits for the end, and returns true if one of the events comes first. events[0] is for its own use. */
bool process_poll(struct process *process, struct pollfd *events, size_t count, int timeout_ms);
/* Closes our ends, kills it unless it then ends in time, and lets go of it. Returns the status. */
int process_end(struct process *process, int timeout_ms);
void process_kill(struct process *process); /* the same, at once */
#define cleanup_process __attribute__((cleanup(process_kill)))
/* Closes our ends, and leaves it running. */
void process_release(struct process *process);
/* Whether no process has the id that the text starts with, so that files named after it can go. */
bool process_is_gone(const char *id);
/* From what waitpid gives. */
int process_status(int raw);

/* Runs a child to its end and collects what it prints. Its input is the one descriptor given, or else empty. `errors`
 * gets the start of stderr, which joins the output if that is NULL. Returns the status, or -1. */
int process_run(struct child child, int timeout_ms, struct buffer *output, struct buffer *errors, struct failure *why);
int process_capture(const char *const *argv, const char *const *environment, int timeout_ms, struct buffer *output,
                    struct failure *why);
