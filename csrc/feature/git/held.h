/* The words for what has not been carried back. */
#pragma once

#include "feature/git/merge.h"

/* One note for each of the first few changes to the file, and one that names the rest. */
struct strings held_describe(struct arena *arena, const char *file, const struct changes *held);
