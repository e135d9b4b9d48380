#include "sandbox/mounts/regions.h"

#include "base/path.h"

#include <limits.h>
#include <stdlib.h>

bool region_needs_launch(const struct plan *plan, const struct region *region) {
  const char *path = region->node->path;
  return !region->outer || text_equal(path, "/dev") || text_equal(path, "/proc") || region_is_stage(plan, region) ||
         region_is_overlay(region) || rule_has(region->rule, TRAIT_ARGUMENT);
}

bool region_shows_host(const struct plan *plan, const struct region *region) {
  return access_reaches_host(region->access) && !region_is_overlay(region) && !region_is_stage(plan, region);
}

/* Where a mount point may be made without changing the host's files. */
static const char *own_directory(const struct plan *plan, const struct region *around) {
  return region_shows_host(plan, around) ? NULL : around->node->path;
}

const char *own_directory_around(const struct plan *plan, const char *path) {
  return own_directory(plan, region_around(plan, path));
}

/* Our own directories may be behind links, and newer than what the host's nodes say. */
static const char *resolved(struct arena *arena, const char *path) {
  char real[PATH_MAX];
  return realpath(path, real) ? text_copy(arena, real) : path;
}

static void expect_source(const struct plan *plan, const struct region *region, struct mount_order *order) {
  order->in_place = region->access == ACCESS_READ && region_shows_host(plan, region->outer);
  if (!order->in_place && region->node->kind == NODE_DIRECTORY) { /* a file is replaced whenever it is saved */
    order->device = (dev_t)node_stat(region->node)->stamp.device;
    order->inode = (ino_t)region->node->stamp.inode;
  }
}

struct mount_order stand_in_order(const struct stand_in *stand_in) {
  return (struct mount_order){stand_in->link ? MOUNT_LINK : MOUNT_WRITE, stand_in->path, stand_in->source};
}

struct mount_order region_order(const struct plan *plan, const struct region *region) {
  const struct stand_in *stand_in = region->rule->copy ? plan_stand_in(plan, region->node->path) : NULL;
  if (stand_in && stand_in->link) {
    return stand_in_order(stand_in);
  }
  const struct rule *rule = region->rule;
  struct mount_order order = {.target = region->node->path, .within = own_directory(plan, region->outer)};
  if (region->node->kind == NODE_LINK) {
    order.kind = MOUNT_LINK;
    order.source = region->node->target;
    return order;
  }
  switch (region->access) {
  case ACCESS_WRITE:
    order.kind = rule_has(rule, TRAIT_DEVICE) ? MOUNT_DEVICE : MOUNT_WRITE;
    expect_source(plan, region, &order);
    break;
  case ACCESS_READ:
    order.kind = MOUNT_READ;
    expect_source(plan, region, &order);
    break;
  case ACCESS_PRIVATE:
    order.kind = rule->source ? MOUNT_WRITE : MOUNT_PRIVATE;
    order.source = rule->source ? resolved(plan->arena, rule->source) : NULL;
    order.size = rule->size;
    break;
  case ACCESS_ABSENT:
    order.kind = MOUNT_EMPTY;
    break;
  case ACCESS_HIDDEN:
    order.kind = MOUNT_MASK;
    order.of_file = region->node->kind != NODE_DIRECTORY && region->node->kind != NODE_MISSING;
    break;
  }
  return order;
}

struct mount_order bind_order(const struct plan *plan, struct bind bind) {
  return (struct mount_order){MOUNT_READ, bind.target, resolved(plan->arena, bind.source),
                              .within = own_directory_around(plan, bind.target)};
}

bool region_orders(struct arena *arena, const struct plan *plan, const struct region *top, struct mount_orders *orders,
                   struct failure *why) {
  struct plan scratch = *plan; /* a sandbox may live for days, and its Plan's arena must not grow */
  scratch.arena = arena;
  size_t first = orders->count;
  for (const struct region *region = top, *end = region_after(plan, top); region < end; region++) {
    if (region_is_mounted(region) && region_needs_launch(plan, region)) {
      orders->count = first;
      return fail(why, "%s can be mounted only as a sandbox opens", region->node->path);
    }
    if (region_is_mounted(region)) {
      list_push(arena, orders, region_order(&scratch, region));
    }
  }
  if (!region_is_mounted(top)) {
    return true;
  }
  struct host host = *plan->host;
  host.arena = arena;
  list_each(file, &plan->substitutes) {
    if (file->contents && !file->writable && path_contains(top->node->path, file->path)) {
      struct mount_order order =
          bind_order(&scratch, (struct bind){host_hidden_path(&host, file->contents), file->path});
      orders->count -= text_equal(file->path, top->node->path) && orders->count > first;
      list_push(arena, orders, order);
    }
  }
  orders->items[first].inner = orders->count - first - 1;
  return true;
}

void pin_orders(struct arena *arena, const struct plan *plan, const struct region *top, struct mount_orders *orders) {
  struct nodes above = {0}, pins = {0};
  if (top->outer) {
    region_pins(arena, plan, top->outer, &above);
  }
  list_each(pin, &above) {
    if (node_contains(*pin, top->node)) {
      list_push(arena, &pins, *pin);
    }
  }
  for (const struct region *region = top, *end = region_after(plan, top); region < end; region++) {
    region_pins(arena, plan, region, &pins);
  }
  list_each(pin, &pins) {
    list_push(arena, orders, (struct mount_order){MOUNT_PIN, (*pin)->path});
  }
}

bool meets_arguments(const struct plan *plan, const char *path) {
  list_each(word, policy_value(plan->policy, KEY_BWRAP_EXTRA_ARGS)) {
    const char *named = word->value->string;
    if (*named == '/' && (path_contains(named, path) || path_contains(path, named))) {
      return true;
    }
  }
  return false;
}
