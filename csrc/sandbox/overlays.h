/* Mounts the home guard's overlays in a namespace of their own. They are taken from there into the sandbox, by
 * sandbox/mounts/ or by a bwrap that is started there.
 *
 * bwrap could mount them itself from 0.11 on, but two mounts of one upper directory corrupt each other's view, and its
 * unmount would wait for the whole disk to sync. So launches that run at once share one mount, which is volatile. */
#pragma once

#include "backend/setup.h"

struct mounted_overlay {
  const struct node *node;
  int tree;    /* for MOUNT_TREE; or -1 */
  int context; /* from fspick; or -1 */
};

struct overlays {
  int namespace;
  struct candidates *pending;
  LIST(struct mounted_overlay) mounted;
  LIST(int) locks;
};

/* Has a child mount them. That takes about as long as bwrap takes to start, so where bwrap does not need them this sets
 * `awaits_overlays`, and the two can work side by side. */
void overlays_begin(struct overlays *self, struct setup *setup);
/* Tells the setup of each overlay that can be had, and how to start the backend where they are. The others stay
 * read-only. A second call does nothing. */
void overlays_finish(struct overlays *self, struct setup *setup);
/* A mount of the overlay there, to be attached once; or -1. */
int overlays_tree(const struct overlays *self, const struct node *node);
/* An overlay remembers what it has looked up, and what it has not found. This shows what the host has changed. */
void overlays_refresh(const struct overlays *self);
void overlays_release(struct overlays *self);
