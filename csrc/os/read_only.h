#pragma once

#include "base/text.h"

/* Where the file is now; or NULL. */
const char *descriptor_path(struct arena *arena, int fd);
/* Opens the same regular file, at the same offset, on a read-only mount of its own. Returns -1 where this user can make
 * no mount. */
int read_only_view(int fd, const char *path);
/* A file in memory with the same bytes, open for reading at the same offset. Returns -1 and sets errno on failure: to
 * EFBIG for one of more than `limit` bytes. */
int read_only_copy(struct arena *arena, int fd, long long limit);
