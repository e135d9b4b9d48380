#include "sandbox/mounts/change.h"

#include "base/lookup.h"
#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

enum { OLDEST_PLAN_SECONDS = 2 };

/* A path that the Plan has a region for, or where a mount was made. */
struct spot {
  const char *path;
  const struct region *region; /* that is to be mounted there; or NULL */
  const struct region *around; /* the mount that decides the path */
  const struct made *made;     /* or NULL */
  const char *copy;            /* the stored file that is to stand in for the host's; or NULL */
  /* What the sandbox has there: */
  mode_t type; /* 0 for nothing */
  bool mounted, masked, read_only;
  bool current; /* it is the file that the host has */
  bool copied;  /* it is that copy */
  bool deleted;
  bool newer; /* the host's file may have come since the Plan was built */
};

struct planner {
  const struct plan *plan;
  LIST(struct spot) spots;
  struct change *change;
  struct failure *why;
};

static const struct substitute *mounted_copy(const struct plan *plan, const char *path) {
  const struct substitute *found = NULL;
  list_each(file, &plan->substitutes) {
    found = file->contents && !file->writable && text_equal(file->path, path) ? file : found;
  }
  return found;
}

static bool is_own(const struct plan *plan, const struct region *region) {
  return region_needs_launch(plan, region) || region->access == ACCESS_PRIVATE || region->access == ACCESS_ABSENT;
}

static struct made made_for(const struct plan *plan, const struct region *region) {
  return (struct made){region->node->path, is_own(plan, region) ? MADE_AS_OWN : MADE_FOR_PATH, region->access,
                       region->rule->source};
}

/* A copy hides the host's file, and is lifted as a mask is. */
static struct made made_for_copy(const char *path) {
  return (struct made){path, MADE_FOR_PATH, ACCESS_HIDDEN};
}

/* A region comes before a file of ours that covers it. */
static int compare_made(const void *left, const void *right) {
  const struct made *a = left, *b = right;
  int order = path_compare(a->path, b->path);
  return order ? order : (int)a->kind - (int)b->kind;
}

struct made_list made_copy(struct arena *arena, const struct made_list *list) {
  struct made_list copy = {0};
  list_each(made, list) {
    if (copy.count == 0 || !text_equal(copy.items[copy.count - 1].path, made->path)) {
      list_push(arena, &copy,
                (struct made){text_copy(arena, made->path), made->kind, made->access,
                              made->source ? text_copy(arena, made->source) : NULL});
    }
  }
  return copy;
}

struct made_list made_at_launch(struct arena *arena, const struct setup *setup, const struct binds *binds) {
  cleanup_arena struct arena scratch = arena_scratch(arena);
  struct made_list list = {0};
  list_each(region, &setup->plan->regions) {
    if (region_is_mounted(region)) {
      list_push(&scratch, &list, made_for(setup->plan, region));
    }
  }
  list_each(bind, binds) {
    list_push(&scratch, &list,
              mounted_copy(setup->plan, bind->target) ? made_for_copy(bind->target)
                                                      : (struct made){bind->target, MADE_AS_BIND, ACCESS_READ});
  }
  if (list.items) {
    qsort(list.items, list.count, sizeof *list.items, compare_made);
  }
  return made_copy(arena, &list);
}

static void look(int root, struct spot *spot) {
  cleanup_fd int fd = open_beneath(root, spot->path);
  struct stat inside, outside;
  struct statvfs mount;
  if (fd < 0 || fstat(fd, &inside) != 0 || fstatvfs(fd, &mount) != 0) {
    return;
  }
  spot->type = inside.st_mode & S_IFMT;
  spot->mounted = is_mount_root(fd);
  bool exists = lstat(spot->path, &outside) == 0;
  spot->newer = exists && outside.st_ctim.tv_sec + OLDEST_PLAN_SECONDS > time(NULL);
  spot->current = exists && inside.st_ino == outside.st_ino && inside.st_dev == outside.st_dev;
  spot->copied = spot->copy && stat(spot->copy, &outside) == 0 && inside.st_ino == outside.st_ino &&
                 inside.st_dev == outside.st_dev;
  spot->read_only = mount.f_flag & ST_RDONLY;
  spot->deleted = inside.st_nlink == 0;
  spot->masked = spot->mounted && spot->read_only && !spot->current &&
                 (S_ISCHR(inside.st_mode) || (S_ISDIR(inside.st_mode) && !(inside.st_mode & 0666)));
}

/* Where the stage has something else, the real file is out of sight already. */
static bool is_shadowed(const struct plan *plan, const struct spot *spot) {
  const struct region *region = spot->region;
  return region && region->outer && region_is_stage(plan, region->outer) && !spot->mounted &&
         (!spot->type || S_ISLNK(spot->type) || S_ISDIR(spot->type) != (region->node->kind == NODE_DIRECTORY));
}

static void add_spot(struct planner *self, int root, const struct region *region, const struct made *made) {
  struct spot spot = {region ? region->node->path : made->path, .made = made};
  spot.region = region && region_is_mounted(region) ? region : NULL;
  spot.around = spot.region ? spot.region : region_around(self->plan, spot.path);
  if (path_contains("/proc", spot.path)) {
    return;
  }
  const struct substitute *file = mounted_copy(self->plan, spot.path);
  struct host host = *self->plan->host; /* whose own arena lasts for days */
  host.arena = self->plan->arena;
  spot.copy = file ? host_hidden_path(&host, file->contents) : NULL;
  look(root, &spot);
  spot.copy = spot.type || spot.region ? spot.copy : NULL;
  spot.newer &= !region;
  spot.region = is_shadowed(self->plan, &spot) ? NULL : spot.region;
  if (spot.region || spot.copy || (spot.mounted && (made || spot.masked))) {
    list_push(self->plan->arena, &self->spots, spot);
  }
}

static void find_spots(struct planner *self, const struct view *view) {
  const struct made *made = view->made->items, *end = made + view->made->count;
  list_each(region, &self->plan->regions) {
    for (; made < end && path_compare(made->path, region->node->path) < 0; made++) {
      add_spot(self, view->root, NULL, made);
    }
    add_spot(self, view->root, region, made < end && text_equal(made->path, region->node->path) ? made++ : NULL);
  }
  for (; made < end; made++) {
    add_spot(self, view->root, NULL, made);
  }
}

static bool was_made_as(const struct spot *spot, int kind) {
  return spot->made && (int)spot->made->kind == kind;
}

/* Of a spot that is mounted. A file system that the host has read-only counts as what it was mounted for. */
static enum access access_now(const struct spot *spot) {
  struct statvfs host;
  if (spot->made && spot->made->kind == MADE_AS_OWN) {
    return spot->made->access;
  }
  if (spot->masked || (spot->made && spot->made->access == ACCESS_HIDDEN && spot->read_only && !spot->current)) {
    return ACCESS_HIDDEN;
  }
  bool as_on_host = spot->around->access == ACCESS_WRITE && statvfs(spot->path, &host) == 0 && host.f_flag & ST_RDONLY;
  return spot->read_only && !as_on_host ? ACCESS_READ : ACCESS_WRITE;
}

static bool is_same_own(const struct plan *plan, const struct spot *spot) {
  const struct region *region = spot->region;
  if (!region || !is_own(plan, region) || !was_made_as(spot, MADE_AS_OWN) || spot->made->access != region->access) {
    return false;
  }
  const char *old = spot->made->source, *new = region->rule->source;
  return !spot->deleted && (old && new ? text_equal(old, new) : old == new);
}

/* Whether the mount that is there is the one that the Plan wants. */
static bool stands(const struct plan *plan, const struct spot *spot) {
  const struct region *region = spot->region, *around = spot->around;
  if (!spot->mounted) {
    return false;
  }
  if (spot->copy) {
    return spot->copied;
  }
  if (was_made_as(spot, MADE_AS_OWN) || (region && is_own(plan, region))) {
    return is_same_own(plan, spot);
  }
  if (was_made_as(spot, MADE_AS_BIND)) {
    return region ? region->access == ACCESS_READ : around->access != ACCESS_HIDDEN;
  }
  enum access access = access_now(spot);
  if (access != around->access || (!region && !region_shows_host(plan, around))) {
    return false;
  }
  /* A link over a guarded file leads to a private copy of it. */
  return access == ACCESS_HIDDEN || spot->current || (access == ACCESS_READ && S_ISLNK(spot->type));
}

static size_t after(const struct planner *self, size_t top) {
  size_t end = top + 1;
  while (end < self->spots.count && path_contains(self->spots.items[top].path, self->spots.items[end].path)) {
    end++;
  }
  return end;
}

static void order(struct planner *self, struct mount_orders *orders, struct mount_order added) {
  list_push(self->plan->arena, orders ? orders : &self->change->orders, added);
}

static bool visit(struct planner *self, size_t index, struct mount_orders *tree);

/* `tree` is the new mount that is being put together above them, or NULL. */
static bool visit_beneath(struct planner *self, size_t top, struct mount_orders *tree) {
  bool possible = true;
  for (size_t i = top + 1, end = after(self, top); possible && i < end; i = after(self, i)) {
    possible = visit(self, i, tree);
  }
  return possible;
}

/* What changes within the mounts that it keeps comes first. */
static bool mount_tree(struct planner *self, size_t index, struct mount_order top, struct mount_orders *tree) {
  const struct spot *spot = &self->spots.items[index];
  struct mount_orders own = {0};
  top.in_place &= tree || !spot->mounted;
  order(self, tree ? tree : &own, top);
  if (!visit_beneath(self, index, tree ? tree : &own)) {
    return false;
  }
  if (own.items) {
    own.items[0].inner = own.count - 1;
    if (spot->mounted && spot->deleted) { /* nothing can be mounted on that */
      order(self, NULL, (struct mount_order){MOUNT_LIFT, spot->path});
    }
  }
  list_each(part, &own) {
    order(self, NULL, *part);
  }
  return true;
}

/* A file that is merely covered could still not be replaced, as editors and sed -i do. */
static bool open_up(struct planner *self, size_t index) {
  const struct spot *spot = &self->spots.items[index];
  if (after(self, index) == index + 1) {
    order(self, NULL, (struct mount_order){MOUNT_LIFT, spot->path});
    return true;
  }
  if (!region_shows_host(self->plan, spot->around)) {
    return fail(self->why, "%s cannot be opened while the sandbox runs, since it lies in a copy", spot->path);
  }
  struct mount_order top = {spot->around->access == ACCESS_WRITE ? MOUNT_WRITE : MOUNT_READ, spot->path};
  return mount_tree(self, index, top, NULL);
}

static bool visit(struct planner *self, size_t index, struct mount_orders *tree) {
  const struct plan *plan = self->plan;
  const struct spot *spot = &self->spots.items[index];
  const struct region *region = spot->region;
  if (region && region->node->kind == NODE_LINK) {
    if (tree || !spot->type) {
      order(self, tree, region_order(plan, region));
    }
    return true;
  }
  if (stands(plan, spot)) {
    if (tree) {
      order(self, tree, (struct mount_order){MOUNT_KEEP, spot->path, .within = own_directory_around(plan, spot->path)});
    }
    return visit_beneath(self, index, NULL);
  }
  if (spot->copy) {
    return mount_tree(self, index, bind_order(plan, (struct bind){spot->copy, spot->path}), tree);
  }
  /* A process keeps what it has open, and any other can reach that through /proc. */
  bool closes = spot->made && spot->mounted && !spot->deleted && access_now(spot) < spot->around->access &&
                access_reaches_host(access_now(spot)) && (spot->current || was_made_as(spot, MADE_AS_OWN));
  if (closes && (access_now(spot) == ACCESS_WRITE || S_ISDIR(spot->type))) {
    return fail(self->why, "%s cannot be taken away while the sandbox runs", spot->path);
  }
  if (region && (region_needs_launch(plan, region) || region->access == ACCESS_PRIVATE)) {
    return fail(self->why, "%s can be mounted only as a sandbox opens", spot->path);
  }
  if (region) {
    return mount_tree(self, index, region_order(plan, region), tree);
  }
  bool matters = access_reaches_host(spot->around->access) || access_reaches_host(access_now(spot));
  return tree || !matters || spot->newer ? visit_beneath(self, index, tree) : open_up(self, index);
}

static void add_pins(const struct plan *plan, const struct mount_table *table, struct mount_orders *orders) {
  struct strings pinned = {0};
  struct lookup lookup = {0};
  struct nodes pins = {0};
  list_each(mount, table) {
    strings_add(plan->arena, &pinned, text_after(mount->place, PIN_PLACE));
  }
  list_each(region, &plan->regions) {
    region_pins(plan->arena, plan, region, &pins);
  }
  list_each(pin, &pins) {
    if (!lookup_find(plan->arena, &lookup, &pinned, (*pin)->path)) {
      list_push(plan->arena, orders, (struct mount_order){MOUNT_PIN, (*pin)->path});
    }
  }
}

bool change_for_plan(const struct plan *plan, const struct view *view, struct change *change, struct failure *why) {
  struct planner self = {plan, .change = change, .why = why};
  *change = (struct change){0};
  find_spots(&self, view);
  list_each(spot, &self.spots) {
    if (spot->copy) {
      list_push(plan->arena, &change->made, made_for_copy(spot->path));
    } else if (was_made_as(spot, MADE_AS_BIND) && stands(plan, spot)) {
      list_push(plan->arena, &change->made, *spot->made);
    } else {
      list_push(plan->arena, &change->made,
                spot->region ? made_for(plan, spot->region)
                             : (struct made){spot->path, MADE_FOR_PATH, access_now(spot)});
    }
  }
  add_pins(plan, view->table, &change->orders);
  return !self.spots.items || visit(&self, 0, NULL); /* the first is the root */
}
