/* Secrets in a shell script that no variable's name gives away. */
#pragma once

#include "base/text.h"

/* Puts WITHHELD in place of each token and of each password on a command line, and takes the logins out of URLs. No
 * quote, bracket or expansion is touched, so the script still parses. */
const char *without_loose_secrets(struct arena *arena, const char *text);
