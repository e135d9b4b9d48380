/* For a process of ours that reads what a sandbox sends, and needs only the descriptors that it has. Each does nothing
 * where the kernel lacks the means, or under the sanitizers, which write their reports to files. */
#pragma once

#include <stdbool.h>

/* It can open no file, though it can still look paths up. */
bool confine_files(void);
/* It can only read, write, wait, manage its memory and exit. */
bool confine_calls(void);
