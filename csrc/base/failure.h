/* Functions that can fail return false or NULL, and say why here in words meant for the user. */
#pragma once

#include <stdbool.h>

struct failure {
  char message[2048];
  int line; /* in the text that was being read, or 0 */
};

/* Both return false. fail_errno appends the text of errno. The arguments may include why->message. */
__attribute__((format(printf, 2, 3))) bool fail(struct failure *why, const char *format, ...);
__attribute__((format(printf, 2, 3))) bool fail_errno(struct failure *why, const char *format, ...);
