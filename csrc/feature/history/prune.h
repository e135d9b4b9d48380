/* Keeping histories within their age and size. */
#pragma once

#include "feature/history/store.h"

struct bounds {
  uint64_t days, size; /* 0 for none */
};

/* Drops the oldest entries if it is time to, by writing what stays as a new generation. The latest always stays. After
 * a failure the files are as they were, and the store has to be closed. */
bool store_prune(struct store *store, struct bounds bounds, struct failure *why);
/* Notes how long the store is to outlast its use. */
void store_note_days(const struct store *store, uint64_t days);
/* Removes the other workspaces' stores that have not been used for that long. */
void stores_sweep(const struct store *own);

/* In a store: the recorder locks it, and it holds the cause of the call that is running. */
#define RUNNING_FILE "running"
