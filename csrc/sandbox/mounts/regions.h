/* A Plan's regions as orders for os/remount.h, with the result that backend/bwrap.c gives. */
#pragma once

#include "backend/mounts.h"
#include "backend/setup.h"
#include "os/remount.h"

/* Adds what puts a region in place in a running sandbox, at one stroke with every mount beneath it and with the files
 * that stand in for the host's there. A guard or a mask takes whatever has the name now, and a grant only what the Plan
 * found. It fails for what only a launch can mount: the root, /dev, /proc, the stage and the overlays. */
bool region_orders(struct arena *arena, const struct plan *plan, const struct region *top, struct mount_orders *orders,
                   struct failure *why);
/* Adds the pins that such a region needs, above it and beneath. Each call adds mounts that stay, so they are for a
 * directory that is new, not for a file that was replaced. */
void pin_orders(struct arena *arena, const struct plan *plan, const struct region *top, struct mount_orders *orders);

bool region_needs_launch(const struct plan *plan, const struct region *region);
/* Whether the sandbox has the host's own files there, and not a copy. */
bool region_shows_host(const struct plan *plan, const struct region *region);
/* The `within` of an order for that path. */
const char *own_directory_around(const struct plan *plan, const char *path);
/* The order for that region alone. */
struct mount_order region_order(const struct plan *plan, const struct region *region);
struct mount_order bind_order(const struct plan *plan, struct bind bind);
struct mount_order stand_in_order(const struct stand_in *stand_in);
/* Whether the user's own arguments to bwrap name that path, or one above or beneath. What they have made of it is not
 * in the Plan. */
bool meets_arguments(const struct plan *plan, const char *path);
