#pragma once

#include <stdbool.h>

/* Asked of the kernel, not the compiler, so that what is done elsewhere can be tried on Linux. */
bool platform_is_linux(void);
