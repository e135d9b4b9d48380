#pragma once

#include "plan/plan.h"

/* The folders of the state directory that hold the stores, and the names of the recorders. */
#define HISTORY_FOLDER "history"
#define RECORDERS_FOLDER "recorders"

/* The workspace's store, whether or not it exists. */
const char *history_directory(const struct plan *plan);
/* To end a sentence about an empty history: names a directory above that has one. Or "". */
const char *history_hint(const struct plan *plan);
/* Why this workspace can have none, or NULL. */
const char *history_obstacle(const struct plan *plan);
/* Whether commands can change the real workspace at all. */
bool history_is_needed(const struct plan *plan);
/* Tells the recorders that the user has just saved a file, so that no running call is taken to have written it. */
void history_note_save(struct host *host, const char *path);
