/* Mounts the home guard's overlays in a namespace that bwrap is then started in.
 *
 * bwrap could mount them itself from 0.11 on, but two mounts of one upper directory corrupt each other's view, and its
 * unmount would wait for the whole disk to sync. So launches that run at once share one mount, which is volatile. */
#pragma once

#include "backend/setup.h"

struct overlays {
  int namespace;
  LIST(int) locks;
};

/* Tells the setup of each overlay that can be had, and how to start the backend where they are. The others stay
 * read-only. */
void overlays_mount(struct overlays *self, struct setup *setup);
void overlays_release(struct overlays *self);
