/* What the sandbox sees decides whether a name needs its mount again. No inode's number is remembered, since the next
 * file may be given the same; and what is covered is never covered twice. */
#include "sandbox/mend/linux/parts.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "os/file.h"
#include "plan/explain.h"
#include "sandbox/mounts/regions.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
  PATIENCE_MS = 300,  /* for the rest of a save, and for the editor to say what it has written */
  VOUCHING_MS = 3000, /* by then the call's own check has dealt with a new name */
  MOST_TRIES = 1000,
};

struct sight {
  bool found, mounted, writable, hosts;
  mode_t mode;
};

static struct sight look_inside(const struct mender *self, const char *path) {
  struct stat outside;
  struct statx inside;
  struct statvfs system;
  cleanup_fd int fd = lstat(path, &outside) == 0 && path[1] ? open_beneath(self->root, path) : -1;
  if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &inside) != 0 || fstatvfs(fd, &system) != 0) {
    return (struct sight){0};
  }
  bool same = inside.stx_ino == outside.st_ino && makedev(inside.stx_dev_major, inside.stx_dev_minor) == outside.st_dev;
  return (struct sight){true, inside.stx_attributes & STATX_ATTR_MOUNT_ROOT, !(system.f_flag & ST_RDONLY), same,
                        inside.stx_mode};
}

/* A mount moves with its file, so the host can bring a weaker one here. */
static bool is_exposed(const struct place *place, struct sight sight) {
  if (!sight.found || S_ISLNK(sight.mode)) {
    return sight.found && !sight.mounted;
  }
  return place->access == ACCESS_READ ? sight.writable && (!sight.mounted || sight.hosts)
                                      : !sight.mounted || sight.hosts;
}

bool cover_is_missing(const struct mender *self, const struct place *place) {
  return is_exposed(place, look_inside(self, place->path));
}

static struct mount_order plain_order(const struct place *place, const char *path) {
  return place->access == ACCESS_READ ? (struct mount_order){MOUNT_READ, path, .in_place = true}
                                      : (struct mount_order){MOUNT_MASK, path};
}

struct mount_orders cover_orders(struct mender *self, const struct place *place, const char *path) {
  struct mount_orders orders = {0};
  if (!place->region || !region_orders(&self->scratch, self->plan, place->region, &orders, &(struct failure){0})) {
    list_push(&self->scratch, &orders, plain_order(place, path));
  }
  orders.items[0].target = path;
  return orders;
}

static bool mount_plain(struct mender *self, const struct place *place, const char *path) {
  struct mount_order order = plain_order(place, path);
  return remounter_apply(self->remounter, &(struct mount_orders){&order, 1});
}

static bool has_moved_on(void) {
  return errno == ENOENT || errno == ESTALE || errno == ELOOP || errno == ENOTDIR || errno == EISDIR;
}

static void give_up(struct mender *self, const struct place *place, const char *path) {
  mender_tell(REPORT_FAILED,
              text_format(&self->scratch,
                          "%s was replaced from outside while the command ran (%s), and cannot be protected again: %s. "
                          "The command was stopped at once; run it again.",
                          path, rule_describe(&self->scratch, place->rule), strerror(errno)));
}

/* What the Plan has beneath it may be gone, or it may be another kind of file now. It is then closed whole. */
static bool mount_again(struct mender *self, const struct place *place, struct sight sight) {
  if (S_ISLNK(sight.mode)) {
    return remounter_hold_link(self->remounter, place->path);
  }
  struct mount_orders orders = cover_orders(self, place, place->path);
  if (remounter_apply(self->remounter, &orders)) {
    return true;
  }
  bool plain =
      orders.count == 1 && orders.items[0].kind == plain_order(place, place->path).kind && !orders.items[0].source;
  bool retyped = !place->region || S_ISDIR(sight.mode) || place->region->node->kind == NODE_DIRECTORY;
  if (plain || (has_moved_on() && !retyped) || !mount_plain(self, place, place->path)) {
    return false;
  }
  mender_tell(REPORT_OUTDATED, "");
  return true;
}

void cover_link_target(struct mender *self, const struct place *place) {
  char real[PATH_MAX];
  if (!realpath(place->path, real) || text_equal(real, place->path)) {
    return;
  }
  mender_tell(REPORT_OUTDATED, "");
  if (!path_contains(real, self->plan->workspace->path) && is_exposed(place, look_inside(self, real)) &&
      !mount_plain(self, place, real) && !has_moved_on()) {
    give_up(self, place, real);
  }
}

/* Or a command could rename the directory, and put its own in that place. */
static void pin_above(struct mender *self, const struct place *place) {
  for (struct place *above = place->parent; above && self->remounter; above = above->parent) {
    struct sight sight = above->loose || self->blind ? look_inside(self, above->path) : (struct sight){0};
    above->loose = false;
    if (sight.found && sight.writable && sight.hosts && !sight.mounted &&
        !remounter_pin(self->remounter, above->path) && !has_moved_on()) {
      give_up(self, place, above->path);
    }
  }
}

static void look_for_matches(struct mender *self, const struct place *directory) {
  struct directory entries = {0};
  (void)(self->plan->globs.count > 0 && directory_list(&self->scratch, directory->path, &entries)); /* it has gone */
  list_each(entry, &entries) {
    const char *path = path_join(&self->scratch, directory->path, entry->name);
    struct place *match = place_find(self, path) ? NULL : place_for_entry(self, path);
    if (match) {
      place_recheck(self, match, file_clock());
    }
  }
}

static void note_absence(struct place *place) {
  struct stat info;
  if (lstat(place->path, &info) != 0 && !place->absent_since) {
    place->absent_since = clock_milliseconds();
  }
  place_close(place);
}

static bool may_cover(struct mender *self, struct place *place) {
  struct exposure *exposure = place->exposure;
  if (place->awaited && !verdict_is_users(self, place)) {
    exposure->deadline = exposure->doubted ? exposure->deadline : clock_milliseconds() + VOUCHING_MS;
    exposure->doubted = true;
    return false;
  }
  return true;
}

static void note_cover(struct mender *self, struct place *place, struct sight sight) {
  struct exposure *exposure = place->exposure;
  long long now = clock_milliseconds();
  exposure->was_absent |= place->absent_since && now - place->absent_since > LONGEST_SAVE_MS;
  exposure->deadline = exposure->covers++ > 0 ? exposure->deadline : now + PATIENCE_MS;
  exposure->doubted = false;
  place->absent_since = 0;
  if (S_ISDIR(sight.mode) && self->busy) {
    verdict_note_entries(self, place);
  }
  pin_above(self, place);
}

/* What was missing at launch is left to the call's own check. */
static void do_without_mount(struct mender *self, struct place *place) {
  if (place->region && place_is_secret(place)) {
    errno = EPERM;
    give_up(self, place, place->path);
  } else if (place->region && !place->lifted) {
    place->lifted = place->kept;
    if (place->kept && !place->absent_since && !rule_has(place->rule, TRAIT_GIT_CONFIG)) {
      memory_take(self, &place->good, place->path, place->rule);
    }
    mender_tell(REPORT_OUTDATED, "");
  }
  place_close(place);
}

static void look_at_name(struct mender *self, struct place *place) {
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    struct sight sight = look_inside(self, place->path);
    if (!sight.found) {
      note_absence(place);
      return;
    }
    if (!is_exposed(place, sight)) {
      place->absent_since = 0;
      pin_above(self, place);
      if (place->exposure && !place->exposure->covers) { /* it has come back with its mount */
        place_close(place);
        place->edited = place->kept && !S_ISDIR(sight.mode);
      }
      return;
    }
    if (!self->remounter) {
      do_without_mount(self, place);
      return;
    }
    struct exposure *exposure = place_expose(self, place);
    if (place_is_new_env_file(place) ? !env_file_is_due(self, place, sight.mode) : !may_cover(self, place)) {
      return;
    }
    if (mount_again(self, place, sight)) {
      events_read(self); /* its own event may have come since we last read, or there may be none */
      exposure->unwatched |= !exposure->lost;
      note_cover(self, place, sight);
      return;
    }
    if (!has_moved_on()) {
      break;
    }
  }
  give_up(self, place, place->path);
}

void cover_look(struct mender *self, struct place *place) {
  place->due = false;
  if (place->rule) {
    look_at_name(self, place);
  }
  if (place->events && events_watch(self, place)) {
    place->loose = true;
    for (struct place *inner = place + 1; inner < place->end; inner = inner->end) {
      place_recheck(self, inner, file_clock());
    }
    look_for_matches(self, place);
  }
}
