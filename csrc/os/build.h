#pragma once

#include "base/arena.h"

/* A C source beneath the directory that is newer than the build's stamp, or NULL. */
const char *build_newer_source(struct arena *arena, const char *stamp, const char *directory);
