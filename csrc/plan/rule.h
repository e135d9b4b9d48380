/* What one setting says about one path. */
#pragma once

#include "host/walk.h"
#include "policy/schema.h"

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
  RULE_REVEAL, /* a grant to read that holds only where the grant in force is out of sight; hiding still wins */
};

/* A directory of the user's that commands write to a copy of. */
struct overlay {
  const struct node *node;
  enum base_directory base;
  const char *directory;    /* ours, which holds the copy */
  struct strings redirects; /* NAME=value: sends tools elsewhere when it is not mounted, and so is read-only */
  const char *stand_in;     /* the directory that they name in its place, or NULL */
};

/* A guarded place that git's own tools write. Where a backend can show a private copy there, they write that. */
struct git_copy {
  const struct node *common;   /* the git directory that the config belongs to; NULL for husky's directory of stubs */
  const struct node *worktree; /* where git runs, and so where relative addresses start */
};

/* What a rule is for. Code that treats some rules differently asks for these, and names the key only to explain. */
enum trait {
  TRAIT_FIXTURE = 1 << 0,      /* part of every sandbox: no setting asks for it */
  TRAIT_WRITABLE = 1 << 1,     /* belongs to the list of writable paths */
  TRAIT_READABLE = 1 << 2,     /* belongs to the list of readable paths */
  TRAIT_CEILING = 1 << 3,      /* the user wants it read-only, so nothing of ours opens it or stands in for it */
  TRAIT_RUNS_LATER = 1 << 4,   /* guards what would run outside; if it is hidden, that is only for its sockets */
  TRAIT_GIT = 1 << 5,          /* guards what git obeys */
  TRAIT_SECRET = 1 << 6,       /* hides what must not be read */
  TRAIT_CREDENTIAL = 1 << 7,   /* does so by default, until the user lists that very path */
  TRAIT_SOCKET = 1 << 8,       /* opens or closes sockets, and says nothing of other files */
  TRAIT_DEVICE = 1 << 9,       /* passes a device on */
  TRAIT_VOLATILE = 1 << 10,    /* what is written there is no file that lasts */
  TRAIT_PRIVATE_TMP = 1 << 11, /* makes a chat's own /tmp, or hides the other chats' */
  TRAIT_SUBSTITUTE = 1 << 12,  /* makes sense only where files can be replaced */
  TRAIT_ARGUMENT = 1 << 13,    /* describes a mount that the user's own arguments to the backend make */
  TRAIT_NARROWED = 1 << 14,    /* a grant to write, cut down for one call */
  TRAIT_UNSTAGED = 1 << 15,    /* closes a part of the workspace that cannot be staged */
  TRAIT_GIT_CONFIG = 1 << 16,  /* these three say what git reads there */
  TRAIT_GIT_HOOKS = 1 << 17,
  TRAIT_GIT_MODULES = 1 << 18,
  TRAIT_REMOVABLE = 1 << 19,   /* watches what may be removed, along with the worktree that it belongs to */
  TRAIT_DISPENSABLE = 1 << 22, /* shows a file in a hidden directory, unless that would uncover the rest */
  TRAIT_HOME = 1 << 24,        /* decides about home as a whole */
  TRAIT_ENV_FILE = 1 << 27,    /* hides one of the project's env files */
  TRAIT_UNTRACKED = 1 << 28,   /* hides what git is known not to track */
};

struct rule {
  const struct node *node;
  enum rule_kind kind;
  enum access access;
  enum key_id key;
  const char *layer;
  const char *reason;            /* a noun phrase: "git's hooks" */
  bool create;                   /* make it a directory at launch if it is missing */
  bool floor;                    /* the admin's: only the admin's own exceptions lift it */
  const char *source;            /* the host's directory behind a private one; NULL for a tmpfs */
  const char *volume;            /* or the container's named volume that is behind it */
  bool derived;                  /* a grant of ours, not one that was listed */
  const struct overlay *overlay; /* on a grant to read: writes succeed too, where a backend can send them to the copy */
  double size;                   /* of that tmpfs, in bytes; 0 for no limit */
  unsigned traits;
  const struct git_copy *copy; /* see region_copy */
};

static inline bool rule_has(const struct rule *rule, unsigned traits) {
  return rule->traits & traits;
}

static inline bool rule_is_listed_secret(const struct rule *rule) {
  return rule_has(rule, TRAIT_SECRET) && !rule_has(rule, TRAIT_CREDENTIAL);
}

/* The traits of every rule that a setting makes. */
unsigned key_traits(enum key_id key);
