/* The policy applied to this machine, now. Backends enforce a Plan and every answer about a path is read
 * from it, so the two cannot differ. Only whoever is building a Plan has it other than const. */
#pragma once

#include "host/git_settings.h"
#include "plan/network.h"
#include "plan/root.h"
#include "plan/rule.h"
#include "policy/credential.h"
#include "policy/policy.h"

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
  bool missing;               /* until a launch creates it */
};

/* A protected name that no mount can hold, and that is checked after a run instead. */
struct watch {
  const struct node *node;
  const struct rule *rule;
};

/* An entry of hidden_paths that has a wildcard, or is an exception. */
struct glob {
  const struct node *base; /* what precedes the first wildcard */
  struct strings names;    /* the rest */
  const struct rule *rule;
};

struct link {
  const char *path, *target;
  bool spare; /* the tool finds the target by itself, so there is no such link, unless it has to lead to a copy */
};

/* Text to put around whatever value a variable has when a command starts. */
struct extension {
  const char *variable, *before, *after;
};

/* A file that the sandbox sees in place of the host's. */
struct substitute {
  const char *path, *contents;
  bool writable;         /* a copy in a private directory or an agent's state, rather than a mount */
  const char *variable;  /* names the copy to programs, under a backend that cannot mount it; or NULL */
  const char *in_config; /* the name by which a tool would find it in $XDG_CONFIG_HOME; or NULL */
  const struct tool_file
      *tool; /* whose config it is, or NULL. Then `contents` may be NULL, for feature/settings to see to */
};

/* What one launch mounts in place of the host's: a link over a guarded file, or a writable directory of our own. */
struct stand_in {
  const char *path, *source;
  bool link;
};

struct notice {
  const char *text;
  bool warning; /* something that was asked for does not happen */
};

/* What git's shim has to know of the worktree. */
struct git_needs {
  bool wanted;              /* for that alone */
  const char *top;          /* if anything beneath it is hidden, or may come to be; else NULL */
  struct strings hidden;    /* what is, in a repository */
  struct nodes directories; /* the git directories of those repositories, and the workspace's */
  const char *closed;       /* the top of a worktree that is read-only around the workspace; or NULL */
  struct strings open;      /* what is writable there */
};

/* Scripts that put enter in the way of programs that are denied or replaced. */
struct shim_needs {
  const char *directory;    /* holds those of every launch; NULL when there are none */
  struct strings stand_ins; /* the programs that enter replaces */
  struct git_needs git;
  bool required;      /* the Plan relies on them, so a launch cannot do without */
  bool excused;       /* they are not required, and the Plan warns that they cannot be had */
  bool cover;         /* they can be mounted over the installed programs */
  bool may_spare_git; /* a grant of an ssh host, now or while the sandbox runs, lets git push */
};

/* One of git's settings that bear on signing. */
struct signing_setting {
  struct git_setting setting;
  bool trusted; /* it is the user's own word: no command could have had a hand in it */
};

/* The project's env files, beside the rules for those that are hidden. */
struct env_files {
  const struct rule *rule;                 /* the model of those, at the top of the project; NULL if the guard is off */
  struct nodes open;                       /* tracked, or a command's own */
  struct nodes watched;                    /* the directories where a new one is hidden at once */
  bool hides;                              /* any of them */
  LIST(const struct env_record *) records; /* one for each of the project's trees */
};

struct plan {
  struct arena *arena;
  struct host *host;
  const struct policy *policy;
  const struct node *workspace, *home;
  const struct node *worktree; /* the top of the project's repository, at or above the workspace; or NULL */
  struct root root;
  const char *stage;        /* the directory that takes the writes to the workspace; or NULL */
  bool network, privileged; /* network: the host's own is shared */
  struct network net;
  struct nodes writable;      /* the entries of rw_paths, whether or not they exist */
  struct nodes declined;      /* what the user has removed from the profile's ro_paths, and is not to be revealed */
  struct nodes installations; /* of programs, that are revealed as a whole */
  LIST(struct rule) rules;
  LIST(const struct region) regions; /* in path order; the first is the root */
  LIST(struct watch) watches;
  LIST(struct watch) absent_secrets; /* to be hidden if they appear, like a new match for one of the globs */
  LIST(struct glob) globs;
  struct env_files env_files;
  struct credentials credentials; /* their values are for plan/environment.h */
  struct strings certificates;    /* files that the user's tools are set to trust */
  struct strings unset;           /* names of variables */
  struct strings variables;       /* NAME=value; never secret */
  LIST(struct extension) extensions;
  LIST(struct link) links; /* made inside at launch, unless a file is there */
  LIST(struct substitute) substitutes;
  /* For a backend that cannot mount those: more files, to be stored at their paths. They name one another. */
  LIST(struct substitute) moved_files;
  bool has_git_config; /* git reads the same settings inside as outside, but for secrets */
  LIST(struct signing_setting) signing_settings;
  LIST(struct overlay *) overlays;
  LIST(const struct stand_in) stand_ins; /* none until a sandbox's services have amended it */
  struct shim_needs shims;
  bool limits_sockets;
  struct strings sockets; /* that stay reachable then */

  LIST(struct notice) notices;
  bool relies_on[KEY_COUNT];            /* the keys that a backend has to enforce */
  const char *hidden_socket[KEY_COUNT]; /* in words, where hiding is not enough unless it stops connect() too */
};

struct verdict {
  const char *path; /* canonical, as far as it resolves */
  enum access access;
  const struct rule *rule;
  int error;   /* why the path leads nowhere */
  bool staged; /* a write there goes to the stage */
};

/* A copy to build on. The original, and whatever points into it, stay as they are. */
struct plan *plan_amend(const struct plan *plan);
/* Gives such a copy regions of its own. */
struct region *plan_amend_regions(struct plan *plan);
void plan_notice(struct plan *plan, bool warning, const char *text);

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
/* Where an overlay is mounted for the backend to take it from. */
const char *overlay_view(struct arena *arena, const struct overlay *overlay);
/* enter's path, as the sandbox sees it. */
const char *plan_enter(const struct plan *plan);
/* The user's own, unless that could be missing from the root. */
const char *plan_shell(const struct plan *plan);
/* Whether writes in this region go to the stage. */
bool region_is_staged(const struct plan *plan, const struct region *region);
/* NULL unless commands may be given a private copy of it: only the git guard stands between them and the original. */
const struct git_copy *region_copy(const struct plan *plan, const struct region *region);
bool plan_substitutes(const struct plan *plan, const char *path);
const struct stand_in *plan_stand_in(const struct plan *plan, const char *path);
/* Whether it is the rule of a foreign root itself, so that no mount covers the path that it decides. */
static inline bool rule_is_foreign_root(const struct plan *plan, const struct rule *rule) {
  return plan->root.foreign && !rule->node->parent;
}
/* Whether a launch needs the supervisor, so that a backend's argv alone will not do. */
bool plan_needs_supervisor(const struct plan *plan);
/* The path that an entry stands for, or NULL. */
const char *plan_expand(struct host *host, const char *entry, struct failure *why);
