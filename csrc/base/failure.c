#include "base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void describe(struct failure *why, const char *format, va_list arguments) {
  char message[sizeof why->message];
  if (vsnprintf(message, sizeof message, format, arguments) < 0) {
    message[0] = '\0';
  }
  memcpy(why->message, message, strlen(message) + 1);
}

bool fail(struct failure *why, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  describe(why, format, arguments);
  va_end(arguments);
  return false;
}

bool fail_errno(struct failure *why, const char *format, ...) {
  int error = errno;
  va_list arguments;
  va_start(arguments, format);
  describe(why, format, arguments);
  va_end(arguments);
  fail(why, "%s: %s", why->message, strerror(error));
  errno = error;
  return false;
}
