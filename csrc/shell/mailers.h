/* The programs that policy.net.mail replaces. */
#pragma once

#include <stdbool.h>

extern const char *const mailers[]; /* NULL-terminated */

/* Also with a distribution's suffix, as in sendmail.postfix. */
bool is_mailer(const char *name);
