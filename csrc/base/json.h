/* Writing JSON. Reading is json-c's job in the program, and vim.json's in the editor. */
#pragma once

#include "base/value.h"

/* For other readers: bytes that are not UTF-8 become U+FFFD. */
const char *json_write(struct arena *arena, const struct value *value);
/* Between our own processes, where a file name must arrive byte for byte. */
const char *json_write_exact(struct arena *arena, const struct value *value);
