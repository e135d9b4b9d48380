/* Files in an agent's state, where it may have left anything. No link is followed. */
#pragma once

#include "base/text.h"

/* The directory that holds a relative name; or -1. */
int state_open_parent(struct arena *arena, int state, const char *name);
/* These take the last part of the name. NULL, with errno at ENOENT only if nothing has that name. */
const char *state_read(struct arena *arena, int parent, const char *name);
/* A run that is under way sees the old text or the new. If `durable`, so does one after a crash of the machine. */
bool state_write(int parent, const char *name, const char *text, bool durable);
