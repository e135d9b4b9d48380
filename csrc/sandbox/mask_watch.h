/* A hidden file that the host replaces is in plain sight. Where there is no mender to hide it again (see
 * mend/mender.h), this stops the sandbox. */
#pragma once

#include "base/text.h"

#include <uv.h>

/* Watches can run out, so the caller has to look from time to time as well. */
void directories_listen(struct arena *arena, uv_loop_t *loop, const struct strings *paths, uv_fs_event_cb hear,
                        void *data);
