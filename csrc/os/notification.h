/* Seccomp's user notification, with which one process answers another's system calls. */
#pragma once

#include <stdbool.h>

enum {
  /* NEW_LISTENER, and WAIT_KILLABLE_RECV of Linux 5.19: without that a signal has a call made twice. */
  NOTIFICATION_FLAGS = 1 << 3 | 1 << 5,
  NOTIFICATION_LANDLOCK_ABI = 2, /* which came with the same kernel */
};

/* Whether a child of ours could be served: the kernel is new enough, no filter around us has a listener already,
 * and a parent may take its child's descriptors. */
bool notification_is_available(void);
