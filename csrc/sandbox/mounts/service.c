/* The mounts of a bwrap sandbox that bwrap does not make: most of them as it opens, since bwrap reads the whole table
 * again for each; those of a later Plan; and a seal on what the host mounts meanwhile. */
#include "sandbox/service.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "sandbox/mounts/change.h"
#include "sandbox/mounts/reach.h"
#include "sandbox/sandbox.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

enum { FIRST_LOOK_MS = 25, SEAL_TRIES = 3 };

struct mounts {
  struct sandbox *sandbox; /* NULL under another backend */
  bool possible;           /* we can mount in its namespace */
  const struct plan *plan;
  struct binds binds;
  struct arena kept; /* holds `made` */
  struct made_list made;
  int table;
  long long devices; /* when its /dev was last changed, as it opened */
  uv_poll_t poll;
  uv_timer_t timer;
};

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct mounts *self = state;
  (void)why;
  *self = (struct mounts){.kept = arena_scratch(sandbox->arena), .table = -1};
  if (sandbox->setup.choice->builtin == &bwrap_backend) {
    self->sandbox = sandbox;
    struct setup *setup = &sandbox->setup;
    bool is_script = backend_is_script(setup->choice);
    self->possible = mounts_can_change(setup->choice);
    /* The user's own arguments count on coming last, and a script in bwrap's place may add some. */
    setup->defers_mounts = self->possible && !is_script && !setup->plan->relies_on[KEY_BWRAP_EXTRA_ARGS];
    setup->takes_mounts = self->possible;
    sandbox->wants_namespaces |= self->possible;
  }
  return true;
}

/* With their targets as the sandbox resolves them. */
static struct binds binds_of(const struct setup *setup) {
  const struct binds *both[] = {&setup->files, &setup->programs};
  struct binds binds = {0};
  for (size_t i = 0; i < COUNT_OF(both); i++) {
    list_each(bind, both[i]) {
      struct verdict verdict = plan_judge(setup->plan, bind->target);
      list_push(setup->plan->arena, &binds,
                (struct bind){bind->source, access_reaches_host(verdict.access) ? verdict.path : bind->target});
    }
  }
  return binds;
}

static struct mount_orders deferred_orders(const struct mounts *self, struct arena *scratch) {
  struct sandbox *sandbox = self->sandbox;
  struct mount_orders orders = {0};
  const struct plan *plan = self->plan;
  pin_orders(scratch, plan, plan->regions.items, &orders);
  list_each(region, &plan->regions) {
    if (!region_is_mounted(region) || region_is_early(plan, region)) {
      continue;
    }
    int tree = region_is_overlay(region) ? overlays_tree(&sandbox->overlays, region->node) : -1;
    list_push(scratch, &orders,
              tree < 0 ? region_order(plan, region)
                       : (struct mount_order){MOUNT_TREE, region->node->path, .tree = tree,
                                              .within = own_directory_around(plan, region->node->path)});
    if (tree >= 0 && plan->policy->read_only) {
      list_push(scratch, &orders, (struct mount_order){MOUNT_SEAL, region->node->path});
    }
  }
  list_each(bind, &self->binds) {
    list_push(scratch, &orders, bind_order(plan, *bind));
  }
  return orders;
}

static bool mount_the_rest(const struct mounts *self, struct failure *why) {
  struct sandbox *sandbox = self->sandbox;
  cleanup_arena struct arena scratch = arena_scratch(sandbox->arena);
  bool deferred = sandbox->setup.defers_mounts;
  struct mount_orders orders = deferred ? deferred_orders(self, &scratch) : (struct mount_orders){0};
  list_each(stand_in, &self->plan->stand_ins) {
    if (!deferred || !stand_in->link) { /* or it is its region's order */
      list_push(&scratch, &orders, stand_in_order(stand_in));
    }
  }
  size_t failed = 0;
  if (remount(sandbox->mount_namespace, &orders, &failed, why)) {
    return true;
  }
  sandbox->mount_failed = true;
  if ((sandbox->try_again = failed == orders.count)) {
    mounts_give_up();
  }
  return false;
}

static bool is_wrongly_writable(const struct mounts *self, struct arena *arena, const struct mount *mount) {
  const struct plan *plan = self->plan;
  const char *inside = path_join(arena, mount->place, ".");
  const struct region *region = mount->writable ? region_around(plan, inside) : NULL;
  if (!region || region->access != ACCESS_READ || !region_shows_host(plan, region) ||
      path_contains("/proc", mount->place) || meets_arguments(plan, mount->place) ||
      plan_stand_in(plan, mount->place)) {
    return false;
  }
  struct statvfs now;
  struct stat info;
  cleanup_fd int top = open_beneath(self->sandbox->root, mount->place); /* it may be buried */
  /* A link that the mender holds in place has nothing to write. */
  return top >= 0 && is_mount_root(top) && fstatvfs(top, &now) == 0 && !(now.f_flag & ST_RDONLY) &&
         !(fstat(top, &info) == 0 && S_ISLNK(info.st_mode));
}

/* What the host mounts beneath a read-only path arrives as writable as it is there. So does a writable directory that
 * the host moves there. */
static bool seal_arrivals(const struct mounts *self, struct failure *why) {
  bool sealed = false;
  for (int tries = 0; !sealed && tries < SEAL_TRIES; tries++) { /* one may be gone again by now */
    cleanup_arena struct arena scratch = arena_scratch(self->sandbox->arena);
    struct mount_table table = {0};
    struct mount_orders orders = {0};
    bool listed = mount_table_read_from(&scratch, self->table, &table, why);
    list_each(mount, &table) {
      if (is_wrongly_writable(self, &scratch, mount)) {
        list_push(&scratch, &orders, (struct mount_order){MOUNT_SEAL, mount->place});
      }
    }
    sealed = listed && remount(self->sandbox->mount_namespace, &orders, NULL, why);
  }
  return sealed;
}

static void check_arrivals(const struct mounts *self) {
  struct failure why;
  if (self->sandbox->killed || self->sandbox->exited || seal_arrivals(self, &why)) {
    return;
  }
  fail(&why, "The sandbox was closed, because what the host has mounted meanwhile cannot be made read-only (%s).",
       why.message);
  sandbox_alarm(self->sandbox, why.message);
  sandbox_kill(self->sandbox);
}

static void on_timer(uv_timer_t *timer) {
  check_arrivals(timer->data);
}

/* The table reports a change as an error, upon which libuv stops watching. */
static void on_table(uv_poll_t *poll, int status, int events) {
  (void)status, (void)events;
  struct mounts *self = poll->data;
  (void)uv_poll_start(poll, UV_PRIORITIZED, on_table);
  (void)uv_timer_start(&self->timer, on_timer, 0, 0);
}

static void watch_table(struct mounts *self) {
  struct sandbox *sandbox = self->sandbox;
  self->table = open(text_format(sandbox->arena, "/proc/self/fd/%d", sandbox->mount_table), O_RDONLY | O_CLOEXEC);
  if (self->table < 0 || uv_poll_init(sandbox->loop, &self->poll, self->table) != 0) {
    descriptor_close(&self->table);
    return;
  }
  (void)uv_timer_init(sandbox->loop, &self->timer); /* none of these can fail */
  sandbox_adopt(sandbox, &self->poll);
  sandbox_adopt(sandbox, &self->timer);
  self->poll.data = self->timer.data = self;
  (void)uv_poll_start(&self->poll, UV_PRIORITIZED, on_table);
  (void)uv_timer_start(&self->timer, on_timer, FIRST_LOOK_MS, 0); /* for one that came as bwrap was at work */
}

static long long devices_changed(const struct sandbox *sandbox) {
  struct stat info;
  return fstatat(sandbox->root, "dev", &info, AT_SYMLINK_NOFOLLOW) == 0 ? stamp_of(&info).changed : 0;
}

static bool on_ready(void *state, struct failure *why) {
  struct mounts *self = state;
  struct sandbox *sandbox = self->sandbox;
  if (!sandbox) {
    return true;
  }
  /* Our seals would land on the host or on the overlays, and pass for the backend's work when enter checks that. */
  cleanup_fd int ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
  if (descriptors_same_file(sandbox->mount_namespace, ours) ||
      descriptors_same_file(sandbox->mount_namespace, sandbox->overlays.namespace)) {
    return fail(why, "the backend did not confine the command: it has the host's mounts");
  }
  if (self->possible && !sandbox->setup.defers_mounts && !remount_can_enter(sandbox->mount_namespace)) {
    mounts_give_up();
    sandbox->try_again = true;
    return fail(why, "the sandbox's mounts are out of reach");
  }
  self->plan = sandbox->setup.plan;
  self->binds = binds_of(&sandbox->setup);
  if ((sandbox->setup.defers_mounts || self->plan->stand_ins.count > 0) && !mount_the_rest(self, why)) {
    return false;
  }
  if (self->possible && sandbox->root >= 0) {
    watch_table(self);
  }
  self->devices = sandbox->only ? 0 : devices_changed(sandbox);
  return true;
}

static void keep(struct mounts *self, const struct made_list *made) {
  struct arena kept = arena_scratch(&self->kept);
  self->made = made_copy(&kept, made);
  arena_release(&self->kept);
  self->kept = kept;
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  struct mounts *self = state;
  struct sandbox *sandbox = self->sandbox;
  if (!sandbox) {
    return true;
  }
  if (self->table < 0) {
    return fail(why, "its mounts cannot change while it runs: that needs Linux 5.12, and a bwrap that is not setuid");
  }
  if (self->made.count == 0) {
    self->made = made_at_launch(&self->kept, &sandbox->setup, &self->binds);
  }
  cleanup_arena struct arena scratch = arena_scratch(sandbox->arena);
  struct plan next = *plan;
  struct mount_table table = {0};
  struct change change;
  struct host host = *plan->host;
  next.arena = host.arena = &scratch;
  list_each(file, &plan->substitutes) {
    if (file->contents && !file->writable && !host_store_hidden(&host, file->contents, why)) {
      return false;
    }
  }
  overlays_refresh(&sandbox->overlays);
  if (!mount_table_read_from(&scratch, self->table, &table, why) ||
      !change_for_plan(&next, &(struct view){sandbox->root, &table, &self->made}, &change, why)) {
    return false;
  }
  list_each(order, &change.orders) {
    if (order->kind != MOUNT_PIN && meets_arguments(plan, order->target)) {
      return fail(why, "%s cannot change while it runs, because of backends.bwrap.extra_args", order->target);
    }
  }
  bool mounted = remount(sandbox->mount_namespace, &change.orders, NULL, why);
  keep(self, &change.made); /* not sooner: the orders point into the list that this frees */
  if (!mounted) {
    return false;
  }
  self->plan = plan;
  sandbox->astray = false;
  return seal_arrivals(self, why);
}

static bool is_locked_out(const struct sandbox *sandbox, const char *path) {
  struct stat info;
  return fstatat(sandbox->root, path + 1, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode) &&
         (info.st_mode & S_IRWXU) != S_IRWXU;
}

/* A command can replace /dev/stdout, or take away the rights to a tmpfs, and the next one should not pay for that. */
static bool is_spoilt(const struct mounts *self) {
  bool spoilt = devices_changed(self->sandbox) != self->devices || is_locked_out(self->sandbox, "/dev/shm");
  list_each(region, &self->plan->regions) {
    spoilt |= region->boundary && region->access == ACCESS_PRIVATE &&
              !(region->rule->source && rule_has(region->rule, TRAIT_PRIVATE_TMP)) &&
              is_locked_out(self->sandbox, region->node->path);
  }
  return spoilt;
}

/* Nothing pins the directories on the way to a mount in a private directory, and the table does not tell of a rename.
 */
static void inspect(void *state) {
  const struct mounts *self = state;
  if (!self->plan) {
    return;
  }
  self->sandbox->outdated |= is_spoilt(self);
  if (self->table < 0) {
    return;
  }
  list_each(region, &self->plan->regions) {
    const struct region *outer = region->outer;
    if (outer && (outer->access == ACCESS_PRIVATE || region_is_overlay(outer)) && region_is_mounted(region) &&
        region->node->kind != NODE_LINK && region->node->parent != outer->node) {
      cleanup_fd int top = open_beneath(self->sandbox->root, region->node->path);
      self->sandbox->astray |= !is_mount_root(top);
    }
  }
}

static void stop(void *state) {
  struct mounts *self = state;
  descriptor_close(&self->table);
  arena_release(&self->kept);
}

const struct service mounts_service = {sizeof(struct mounts), start,       on_ready, update,
                                       .inspect = inspect,    .stop = stop};
