#pragma once

#include <stdbool.h>

/* From now on this process can use only its memory, and the descriptors that it has or is sent. */
bool confine(void);
