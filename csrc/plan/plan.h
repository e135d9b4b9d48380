/* The policy applied to this machine, now. Backends enforce a Plan and every answer about a path is read
 * from it, so the two cannot differ. */
#pragma once

#include "host/walk.h"
#include "plan/network.h"
#include "policy/policy.h"

/* In ascending order of strictness. */
enum access {
  ACCESS_WRITE,
  ACCESS_READ,
  ACCESS_PRIVATE, /* the sandbox has its own; the host's is out of reach */
  ACCESS_ABSENT,  /* not there, and nothing can be made there */
  ACCESS_HIDDEN,  /* there, and refused */
};

static inline bool access_reaches_host(enum access access) {
  return access <= ACCESS_READ;
}

enum rule_kind {
  RULE_GRANT,  /* sets the access; the most specific wins, and on a tie the stricter */
  RULE_HIDE,   /* covers what is granted at or above it, down to the next grant */
  RULE_UNHIDE, /* an exception to that */
  RULE_YIELD,  /* lifts the guards above it */
  RULE_GUARD,  /* caps the access of everything beneath, whatever is granted there */
  RULE_FIRM,   /* a guard that never yields */
  RULE_SHOW,   /* makes readable a file or a link that would be out of sight */
};

/* A directory of the user's that commands write to a copy of. */
struct overlay {
  const struct node *node;
  enum base_directory base;
  const char *directory;    /* ours, which holds the copy */
  struct strings redirects; /* NAME=value: sends tools elsewhere when it is not mounted, and so is read-only */
  const char *stand_in;     /* the directory that they name in its place, or NULL */
  bool mounted;             /* set at launch */
};

struct rule {
  const struct node *node;
  enum rule_kind kind;
  enum access access;
  enum key_id key;
  const char *layer;
  const char *reason;      /* a noun phrase: "git's hooks" */
  bool create;             /* make it a directory at launch if it is missing */
  bool floor;              /* the admin's: only the admin's own exceptions lift it */
  const char *source;      /* the host's directory behind a private one; NULL for a tmpfs */
  const char *volume;      /* or the container's named volume that is behind it */
  bool derived;            /* a grant of ours, not one that was listed */
  struct overlay *overlay; /* on a grant to read: writes succeed too, where a backend can send them to the copy */
};

/* The outcome for one path, and for what lies beneath it down to the next region. */
struct region {
  const struct node *node;
  enum access access;
  const struct rule *rule;    /* the one that decided */
  const struct region *outer; /* the nearest boundary above; NULL for the root */
  const struct rule *covered; /* closes this very path, for a backend that leaves what surrounds it in reach */
  bool boundary;              /* differs from what surrounds it, so a backend must act */
  bool concealed;             /* a rule hides it, even if it is out of sight anyway */
  bool shadowed;              /* the stage has something else there, so there is nothing to mount on */
  bool missing;               /* until plan_prepare creates it */
};

/* A protected name that no mount can hold, and that is checked after a run instead. */
struct watch {
  const struct node *node;
  const struct rule *rule;
};

struct link {
  const char *path, *target;
};

/* A file that the sandbox sees in place of the host's. */
struct substitute {
  const char *path, *contents;
  bool writable;        /* a copy in a private directory or an agent's state, rather than a mount */
  const char *variable; /* names the copy to programs, under a backend that cannot mount it; or NULL */
};

struct notice {
  const char *text;
  bool warning; /* something that was asked for does not happen */
};

struct plan {
  struct arena *arena;
  struct host *host;
  const struct policy *policy;
  const struct node *workspace, *home;
  bool staged;              /* the workspace is an overlay; see staging.h */
  bool network, privileged; /* network: the host's own is shared */
  struct network net;
  struct nodes writable; /* the entries of rw_paths, whether or not they exist */
  LIST(struct rule) rules;
  LIST(struct region) regions; /* in path order; the first is the root */
  LIST(struct watch) watches;
  struct strings unset;     /* names of variables */
  struct strings variables; /* NAME=value; never secret */
  LIST(struct link) links;  /* made inside at launch, where they are missing */
  LIST(struct substitute) substitutes;
  bool without_mounts;        /* set at launch: guarded files may be writable, and refusals read as EACCES */
  const char *stage_path;     /* in place of the workspace's own stage; or NULL */
  struct strings stand_ins;   /* programs that enter replaces; see plan_stand_in */
  struct installation *shims; /* NULL when there are none; filled in at launch */
  struct image *image;        /* NULL unless the root is one; see container.h */
  LIST(struct overlay *) overlays;
  const char *namespace; /* set at launch: the path of the mount namespace that has them, or NULL */
  bool limits_sockets;
  struct strings sockets; /* that stay reachable then */

  LIST(struct notice) notices;
  bool relies_on[KEY_COUNT]; /* the keys that a backend has to enforce */
};

struct verdict {
  const char *path; /* canonical, as far as it resolves */
  enum access access;
  const struct rule *rule;
  int error;   /* why the path leads nowhere */
  bool staged; /* a write there goes to the stage */
};

struct plan *plan_build(struct host *host, const struct policy *policy, struct failure *why);
/* A Plan that grants nothing, for proving that a backend works. */
struct plan *plan_bare(const struct plan *model);
/* Creates the missing directories that a launch needs; for untrusted frontmatter, only those that protect. */
bool plan_prepare(struct plan *plan, bool trusted, struct failure *why);

const struct region *plan_region(const struct plan *plan, const struct node *node);
/* The path is absolute. */
struct verdict plan_judge(const struct plan *plan, const char *path);
/* Whether a write there succeeds and lasts. A staged path does not count: whoever asks may go on to write the real one.
 */
static inline bool verdict_writable(const struct verdict *verdict) {
  return verdict->access == ACCESS_WRITE && !verdict->error && !verdict->staged;
}
/* The paths, sorted, without those that lie beneath another. */
struct strings plan_collapse(struct arena *arena, const struct nodes *nodes);
/* The directory of this project's own caches, or NULL. */
const char *plan_own_cache(const struct plan *plan);
/* Where an overlay is mounted, in the Plan's `namespace`. */
const char *overlay_view(struct arena *arena, const struct overlay *overlay);
/* How much of Landlock may be used; 0 for none. */
int plan_landlock_abi(const struct plan *plan);
/* Whether a launch needs the supervisor, so that a backend's argv alone will not do. */
bool plan_needs_supervisor(const struct plan *plan);
/* The path that an entry stands for, or NULL. */
const char *plan_expand(struct host *host, const char *entry, struct failure *why);
