/* What a stage needs of Linux. Elsewhere nothing can be staged, and these fail with ENOTSUP. */
#pragma once

#include <stdbool.h>

/* An opaque directory of an overlay hides the lower directory of the same name. */
bool directory_is_opaque(int fd);
bool directory_set_opaque(int fd, bool opaque);
/* A whiteout stands for a deleted name. */
bool whiteout_create(int parent, const char *name);
bool names_exchange(int first_parent, const char *first, int second_parent, const char *second);
bool file_system_sync(int fd);
/* A file with no name, which needs no room on any disk. */
int memory_file(void);
