/* What lies beneath a Plan's rules: the host's own files, or a foreign root such as a container's image. */
#pragma once

#include "base/failure.h"
#include "policy/schema.h"

struct plan;

/* In a foreign root our files have one place, away from home: an engine would make each directory on the way root's. */
#define OWN_PLACE "/flemma-sandbox"
#define OWN_ENTER OWN_PLACE "/flemma-sandbox-enter"
#define OWN_SHIMS OWN_PLACE "/shims"
#define OWN_STATE OWN_PLACE "/state"
#define OWN_TMP OWN_PLACE "/tmp"
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* The number is the version of what the volumes hold. */
#define VOLUME_PREFIX "flemma-sandbox-v1-"

struct foreign_program {
  const char *name, *file; /* as it was found, and where that leads */
  const char *copy;        /* of the file, on the host; NULL if it is denied whatever its arguments */
};

struct foreign_programs {
  struct foreign_program *items;
  size_t count, capacity;
};

/* What runs a foreign root, and so knows what the host cannot look up. */
struct engine {
  /* The root's own $PATH, which may be NULL. */
  bool (*path)(const struct plan *plan, const char **path, struct failure *why);
  /* Looks for `names` in `places`. Those in `wholly` need no copy. */
  bool (*find_programs)(const struct plan *plan, const struct strings *places, const struct strings *names,
                        const struct strings *wholly, struct foreign_programs *programs, struct failure *why);
  bool (*list_volumes)(const struct plan *plan, struct strings *names, struct failure *why);
  /* Where the host has the volume, which is created if need be. NULL if it is on another machine, or not ours. */
  const char *(*open_volume)(const struct plan *plan, const char *name);
  bool (*remove_volume)(const struct plan *plan, const char *name, struct failure *why);
  /* Whether it holds a limit with a cgroup of its own. */
  bool (*has_controller)(struct arena *arena, const char *controller);
};

struct root {
  bool foreign;                 /* nothing of the host's is there but what a rule grants */
  bool own_kernel;              /* it has none of the host's sockets, and may have no Landlock */
  const char *const *variables; /* the only ones of the host's that mean the same there; NULL for all */
  const char *home_volume;      /* keeps a private home between launches; or NULL */
  const char *opened_by;        /* a setting of the engine's that may open anything; or NULL */
  const struct engine *engine;  /* of a foreign root */
};

/* The named volumes of an agent. `purpose` is "state" or "home". */
static inline const char *agent_volume(struct arena *arena, const char *agent, const char *purpose) {
  return text_format(arena, VOLUME_PREFIX "%s-%s", agent, purpose);
}
