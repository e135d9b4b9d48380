/* The mender's state. places.c says what it looks after, events.c what has happened there, cover.c mounts it again,
 * verdict.c deals with what a command may have done meanwhile, and mender.c is the loop. */
#pragma once

#include "sandbox/mend/linux/occupants.h"
#include "sandbox/mend/mender.h"

#include <stdint.h>
#include <sys/inotify.h>

enum { LONGEST_SAVE_MS = 500, DRAFTS = 4, NAME_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE };

/* A version, with the memory that it is in. */
struct memory {
  struct arena arena;
  const struct kept_version *version;
  long long taken; /* in nanoseconds */
};

/* What is known of a name from when it lost its mount until it has been judged. */
struct exposure {
  bool lost;         /* an event says so, and those that follow are counted */
  bool unwatched;    /* no event would have been seen */
  bool was_absent;   /* for longer than a save takes */
  bool doubted;      /* a guarded name that was missing at launch has appeared, perhaps by a command */
  bool created;      /* not renamed into place, so whoever came first has made it */
  bool dirty;        /* written since it was last closed */
  bool tampered;     /* its lock file was written twice */
  bool nested;       /* a mount namespace of a command's showed it */
  unsigned covers;   /* our mounts. Only the host can lift one, so so many writings are its own. */
  unsigned writings; /* renames into place, and closes after writing */
  unsigned owed;     /* closes that belong to a writing that has been counted */
  int readings;
  long long since;    /* in nanoseconds, as files' times are told */
  long long deadline; /* in milliseconds: the end of waiting for more to come */
  struct memory save; /* the host's version, if it has been caught before anybody else wrote */
  struct arena arena;
  struct strings entries; /* of a directory: the files that changed before it was covered */
};

/* A name that is protected, or a directory on the way to one. */
struct place {
  const char *path;
  const struct rule *rule;     /* NULL for such a directory */
  const struct region *region; /* NULL for a name that was missing at launch */
  enum access access;
  struct place *parent, *end; /* the first that does not lie beneath it */
  uint32_t events;            /* that are wanted of its entries */
  int watch;
  bool loose;   /* a directory that the launch has not pinned */
  bool kept;    /* a guard whose contents are the restorer's business */
  bool awaited; /* such a guard, not yet known to be the user's */
  bool lifted;  /* such a guard that has lost its mount for good, for want of a remounter */
  bool due, listed, edited, told;
  long long absent_since; /* in milliseconds; 0 while it is there */
  unsigned lock_writings; /* to NAME.lock since it was last renamed */
  long long unsure_since; /* in nanoseconds: a command may have made it then, unless the editor says otherwise */
  struct memory good;     /* the last version that was the user's */
  struct exposure *exposure;
};

/* A new file beside a guarded one, which an editor may be about to rename over it. */
struct draft {
  const struct place *directory;
  char name[256];
  long long made;
  uint32_t cookie;
  bool stale, closed;
  bool outrun; /* it was renamed as we read it, so that we count among its readers */
  struct memory copy;
};

struct mender {
  const struct plan *plan;
  const struct restorer *restorer;
  struct arena arena, scratch;
  struct remounter *remounter; /* NULL if a security module, or a set-user-id bwrap, keeps us out */
  int root, proc, inotify;
  LIST(struct place) places;    /* in path order */
  LIST(struct place *) watched; /* those that have entries */
  LIST(struct place *) matches; /* new ones of a glob, for as long as they are being dealt with */
  LIST(struct place *) active;  /* those that are due, edited or exposed */
  struct draft drafts[DRAFTS];
  size_t next_draft, next_check;
  bool has_due, has_told;
  bool busy;              /* or else whatever has happened is the host's doing */
  bool blind;             /* inotify is not to be had for every directory */
  struct activity before; /* taken while no name was exposed */
  long long began;        /* in nanoseconds */
  long long quiet_since;  /* in nanoseconds: when `before.writing` was first seen */
};

/* places.c */
void places_build(struct mender *self);
struct place *place_find(const struct mender *self, const char *path);
/* The same, or one for a path that a glob hides; or NULL. */
struct place *place_for_entry(struct mender *self, const char *path);
/* A new place for an env file that is in sight; or NULL. */
struct place *place_for_env_file(struct mender *self, const char *path);
static inline bool place_is_new_env_file(const struct place *place) {
  return place->rule && !place->region && rule_has(place->rule, TRAIT_ENV_FILE);
}
void place_activate(struct mender *self, struct place *place);
/* Has it looked at, with all beneath it. What is found uncovered counts as unwatched, and changed from `since` on. */
void place_recheck(struct mender *self, struct place *top, long long since);
struct exposure *place_expose(struct mender *self, struct place *place);
void place_close(struct place *place);
static inline bool place_is_secret(const struct place *place) {
  return place->access == ACCESS_HIDDEN && rule_has(place->rule, TRAIT_SECRET);
}
void memory_take(struct mender *self, struct memory *memory, const char *path, const struct rule *rule);
void memory_move(struct memory *to, struct memory *from);

/* events.c */
/* Watches the directory that has the name now. Returns whether that is another than before. */
bool events_watch(struct mender *self, struct place *directory);
void events_read(struct mender *self);
void drafts_read(struct mender *self);

/* cover.c */
void cover_look(struct mender *self, struct place *place);
/* Whether the sandbox sees the host's file there, more freely than it should. */
bool cover_is_missing(const struct mender *self, const struct place *place);
/* The orders for its mount, at that path. */
struct mount_orders cover_orders(struct mender *self, const struct place *place, const char *path);
/* A link's target is protected like the link. */
void cover_link_target(struct mender *self, const struct place *place);

/* verdict.c */
/* With `last`, it waits for nothing more. */
void verdict_reach(struct mender *self, struct place *place, bool last);
/* Whether a guarded name that has appeared can only be the user's. */
bool verdict_is_users(struct mender *self, struct place *place);
/* Whether no process in the sandbox can have written the file. */
bool verdict_is_outsiders(struct mender *self, const struct place *place);
void verdict_note_entries(struct mender *self, struct place *place);
/* Takes out what has come since the first new version: from git's config at any time, and else at a call's `end`. */
void verdict_on_lifted(struct mender *self, bool end);
/* Says what has been left for the end of a call. */
void verdict_sum_up(struct mender *self);

/* env_files.c */
/* Whether an env file that is in sight is to be hidden now. If not, it has arranged to look again, or closed the place.
 */
bool env_file_is_due(struct mender *self, struct place *place, mode_t mode);

/* mender.c */
void mender_tell(int kind, const char *text);
/* It has the scratch arena. */
struct host *mender_host(struct mender *self);
