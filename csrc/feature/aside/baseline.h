/* What the names that no mount can hold were before a command ran. It is complete without the Plan, so that another
 * process can finish the check. */
#pragma once

#include "base/lookup.h"
#include "base/value.h"
#include "tree/tree.h"

enum { BASELINE_FORMAT = 2, LARGEST_KEPT = 1 << 20 };

/* How a change is judged. The numbers are stored. */
enum content {
  CONTENT_ANY,        /* nothing may be new in it */
  CONTENT_HOOKS,      /* the same, but for git's samples */
  CONTENT_GIT_CONFIG, /* new settings have to be on the allow-list */
  CONTENT_COMMONDIR,
  CONTENT_UNFINISHED, /* what a rebase or cherry-pick goes on with */
  CONTENT_REPOSITORY, /* a .git of any kind, or a directory of git directories */
  CONTENT_ALTERNATES, /* new lines have to name what is in sight */
};

/* A watched name, with all that lies beneath it. */
struct subject {
  const char *path, *rule;
  enum content content;
  unsigned long long held; /* the inode that a mount holds, so that only the host can change it; or 0 */
  bool guard;              /* a guard's, not one of the user's own lists' */
  bool nested;             /* of a repository that is not ours to report on, unless something is set aside */
  bool lifted;             /* it was held, until the host replaced it */
  bool mended;             /* it is held again whenever the host replaces it, and is then the mender's to check */
  bool unreachable;        /* a mode kept us from it from the start */
  bool foreign;            /* a .git file that led somewhere unchecked from the start */
  /* Not stored: */
  bool suspected, settled;
  long long gone_since;          /* in milliseconds, for one that is held */
  const struct baseline *former; /* what it was while it was held, which a checkout may bring back; or NULL */
};

enum { UNLISTED = 1 }; /* the stamp of a directory too large to list, whose entries are judged by their age */

/* A file, link or directory at or beneath a subject. A name without one is to be absent. */
struct original {
  const char *path;
  enum form form;
  unsigned mode;
  unsigned long long stamp;
  const char *bytes; /* NULL for a directory, and for what is too large */
  size_t length;
};

struct git_directory {
  const char *path;
  unsigned long long inode;
};

struct baseline {
  struct arena *arena;
  const char *workspace;
  const char *common;           /* the git directory of the repository around the workspace; or NULL */
  const char *worktree, *index; /* of that, or of one that is yet to be made */
  unsigned long long index_stamp;
  long long began; /* in nanoseconds, as are all times here; for launches that overlap, when the first did */
  long long launched;
  long long ended;                 /* once only the search for repositories is left; else 0 */
  bool searches;                   /* for nested repositories */
  bool guards_editors;             /* in the linked worktrees too */
  bool surveyed;                   /* every one that there was is known */
  struct strings writable, closed; /* the Plan's boundaries, as far as they bear on writing */
  struct strings seen, unseen;     /* and on sight */
  struct strings ours; /* our state and caches, which hold what commands have written without being writable */
  LIST(struct subject) subjects;
  LIST(struct original) originals;
  LIST(struct git_directory) repositories;
  const struct value *launch; /* its record in the audit log */
  /* Not stored: */
  struct strings vouched; /* the notes that have been taken in */
  bool unsaved;
  const struct landmarks *landmarks; /* while they are current: these spare a search the rest of the workspace */
  struct {
    struct lookup writable, closed, subjects, originals;
  } lookups; /* so those lists can only be added to */
};

/* The change time, which no command can set; 0 for what is not there. */
long long changed_at(struct spot spot);
/* For a look that may follow links on the way. Whatever changes a file goes through reach.h. */
struct spot spot_at(const char *path);

/* The top of the writable tree that holds the path, or NULL. */
const char *baseline_root(const struct baseline *baseline, const char *path);
/* Whether the Plan has a boundary there that bears on writing. */
bool baseline_has_boundary(const struct baseline *baseline, const char *path);
struct subject *baseline_subject(const struct baseline *baseline, const char *path);
const struct original *baseline_original(const struct baseline *baseline, const char *path);
void baseline_set(struct baseline *baseline, struct original original);
/* Takes what is at a spot now as the original, and with it all beneath. Only what was last changed before `before`
 * counts, unless that is 0. */
void baseline_take(struct baseline *baseline, const struct subject *subject, struct spot spot, long long before);
/* Gives a tree the originals that another had, in this baseline or in another. */
void baseline_copy(struct baseline *baseline, const char *to, const struct baseline *source, const char *from);
/* Whether an entry of a subject can do nothing, whatever it holds. */
bool is_inert_name(const struct subject *subject, const char *name);

const struct value *baseline_encode(struct arena *arena, const struct baseline *baseline);
/* Fails for another format. */
bool baseline_decode(struct arena *arena, const struct value *encoded, struct baseline *baseline);
