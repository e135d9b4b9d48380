/* Directories that are named after what is in them, so that launches can share them. */
#pragma once

#include "base/arena.h"
#include "base/failure.h"

typedef bool directory_filler(const void *context, const char *draft, struct failure *why);
/* Has the directory filled, unless it is there already. Those beside it go once they have long been unused. */
bool directory_keep(struct arena *arena, const char *directory, directory_filler *filler, const void *context,
                    struct failure *why);
