/* One workspace's history on disk. doc/history.md has the layout. Only the recorder writes it. Its files grow or are
 * replaced whole, so a reader needs no lock. */
#pragma once

#include "base/failure.h"
#include "feature/history/catalog.h"
#include "feature/history/log.h"
#include "feature/history/pack.h"

/* What the log has come to. */
struct tally {
  uint64_t log_size, pack_size;
  uint64_t entries, outside; /* the last number of each kind */
  uint64_t oldest;           /* the time of the first record; 0 without one */
  uint64_t exclusions;       /* a digest of the setting under which directories were last judged */
};

enum { DRIFT_THAT_MATTERS = MOST_PATHS }; /* for a change to the catalog that the log does not have */

struct store {
  struct arena *arena;
  const char *path;
  unsigned long generation;
  int log;
  struct pack pack;
  struct catalog catalog;
  struct tally tally;
  bool catalogued;       /* else nothing is known of the workspace, and the next look at it is the first */
  uint64_t catalog_size; /* on disk */
  uint64_t drift;        /* how much work a catalog that is written now would spare the next process */
};

/* A writer holds the lock. It creates the store if need be, and drops what a killed one left half written. A reader of
 * one that is not there finds it empty. Close it in any case. */
bool store_open(struct store *self, struct arena *arena, const char *path, bool writes, struct failure *why);
void store_close(struct store *self);
/* They point into the arena. */
bool store_records(const struct store *self, struct arena *arena, struct log_records *records, struct failure *why);
/* Writes the pack, and then the records, whose changes the catalog has already. */
bool store_append(struct store *self, struct log_records *records, struct failure *why);
bool store_save_catalog(struct store *self, struct failure *why);
static inline uint64_t store_size(const struct store *self) {
  return self->tally.log_size + self->tally.pack_size + self->catalog_size;
}

/* An empty one to follow another, which readers do not see until it is published. That removes the other's files. */
bool store_begin_generation(struct store *self, const struct store *before, struct failure *why);
bool store_publish(const struct store *self, struct failure *why);
/* Removes the files of every other generation. */
void store_tidy(const struct store *self);
