#pragma once

#include "base/text.h"

/* Where the file is now; or NULL. */
const char *descriptor_path(struct arena *arena, int fd);
/* Opens the same regular file, at the same offset, on a read-only mount of its own. Returns -1 where this user can make
 * no mount. */
int read_only_view(int fd, const char *path);
