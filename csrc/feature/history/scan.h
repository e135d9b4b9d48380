/* One look at the workspace: finding what differs from the catalog, keeping the new contents, and bringing the catalog
 * up to date. It follows no link, and writes nothing there. */
#pragma once

#include "feature/history/coverage.h"
#include "feature/history/store.h"
#include "feature/history/watch.h"

/* At the top of the workspace, where an undo's files wait. */
#define UNDO_SCRATCH ".flemma-undo"

struct finding {
  struct delta delta;
  struct catalog_node *node; /* NULL for what is gone */
  uint64_t stored;           /* the bytes that it added to the pack */
  long long changed;         /* when, in nanoseconds; 0 if that is not known */
  bool racy;                 /* that was so lately that its stamp says nothing */
  bool incidental;           /* only what is known of it has changed */
  bool empty;                /* not even that */
};

struct scan {
  struct arena *arena; /* for this scan alone */
  struct store *store;
  struct watches *watches;
  const struct coverage *coverage;
  /* Called now and then. `total` is 0 while the files are being counted. */
  void (*progress)(void *context, size_t done, size_t total);
  void *context;

  struct finding *items; /* in path order; allocated singly, since there may be very many */
  size_t count, capacity;
  int root;
  long long began;
  bool linked; /* a file that has changed has other names, of which nothing was heard */
};

/* After a failure the catalog is ahead of the store, which therefore has to be closed. */
bool scan_run(struct scan *self, struct failure *why);
void scan_free(struct scan *self);
#define cleanup_scan __attribute__((cleanup(scan_free)))

/* The first half, which leaves the files that it finds absent in the catalog. */
bool scan_walk(struct scan *self, struct failure *why);
