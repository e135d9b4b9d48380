/* Putting enter in the way of the programs that a Plan denies or replaces. Every backend has shims first on PATH; one
 * with mounts also covers the installed files. */
#pragma once

#include "backend/setup.h"

bool shims_install(struct setup *setup, struct failure *why);
/* Covers nothing, whatever the backend. */
bool shims_install_on_path(struct setup *setup, struct failure *why);
/* Whether a backend with mounts covers this installed file. */
bool shim_covers(const struct plan *plan, const char *file);
