/* A thread of the command's, seen from the mediator while it waits in a system call. Failures leave errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct caller {
  pid_t thread, process;
  int pidfd;
  int directory; /* its own in /proc */
};

/* Numbers are reused, so what this finds counts only if the thread is known to be waiting still afterwards. */
bool caller_find(struct caller *self, pid_t thread);
void caller_release(struct caller *self);
/* A copy of one of its descriptors. */
int caller_descriptor(const struct caller *self, int fd);
bool caller_read(const struct caller *self, uint64_t address, void *bytes, size_t size);
bool caller_write(const struct caller *self, uint64_t address, const void *bytes, size_t size);
/* An O_PATH descriptor for what the path means to it. */
int caller_resolve(const struct caller *self, const char *path);

enum pending { PENDING_NONE, PENDING_FOR_PROCESS, PENDING_FOR_THREAD };
/* Whether a signal that it does not block is waiting. */
enum pending caller_pending_signal(const struct caller *self);
