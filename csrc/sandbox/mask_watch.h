/* A mount holds a file, not a name: when the host replaces the file, as :w does, the name is uncovered inside.
 * hidden_check.c reports that afterwards. For a hidden file that is too late, so this looks while the command runs. */
#pragma once

#include "base/text.h"

#include <uv.h>

/* Watches can run out, so the caller has to look from time to time as well. */
void directories_listen(struct arena *arena, uv_loop_t *loop, const struct strings *paths, uv_fs_event_cb hear,
                        void *data);
