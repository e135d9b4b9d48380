#include "sandbox/cgroup.h"

#include "backend/limits.h"
#include "base/path.h"
#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PERIOD_US = 100000 };
enum {
  OUR_PROCESSES = 3,    /* the backend, enter, and we ourselves while we fork */
  SERVER_PROCESSES = 2, /* in a sandbox that lasts */
};

enum { REMOVAL_TRIES = 200, REMOVAL_PAUSE_US = 5000, LARGEST_FILE = 4096 };

static const char prefix[] = "flemma-sandbox-";

static const struct knob {
  enum key_id key;
  bool unified, optional;
  const char *file;
  double scale, offset;
} knobs[] = {
    {KEY_LIMIT_MEMORY, true, false, "memory.max", 1, 0},
    {KEY_LIMIT_MEMORY, true, true, "memory.swap.max", 0, 0},
    {KEY_LIMIT_MEMORY, false, false, "memory.limit_in_bytes", 1, 0},
    {KEY_LIMIT_MEMORY, false, true, "memory.memsw.limit_in_bytes", 1, 0},
    {KEY_LIMIT_PROCESSES, true, false, "pids.max", 1, OUR_PROCESSES},
    {KEY_LIMIT_PROCESSES, false, false, "pids.max", 1, OUR_PROCESSES},
    {KEY_LIMIT_CPUS, true, false, "cpu.max", PERIOD_US, 0},
    {KEY_LIMIT_CPUS, false, false, "cpu.cfs_quota_us", PERIOD_US, 0},
};

static bool put(struct arena *arena, const char *cgroup, const char *file, double number) {
  return file_put(path_join(arena, cgroup, file), text_format(arena, "%.0f", number));
}

/* Of supervisors that were killed. One that still holds a process cannot be removed. */
static void sweep(struct arena *arena, const char *parent) {
  struct directory entries = {0};
  (void)directory_list(arena, parent, &entries);
  list_each(entry, &entries) {
    const char *owner = text_after(entry->name, prefix);
    if (owner && process_is_gone(owner)) {
      rmdir(path_join(arena, parent, entry->name));
    }
  }
}

/* In version 2 a process is in one cgroup only, so all limits share the highest place that any of them needs. */
static const char *place_for(const struct plan *plan, struct cgroup_site site) {
  for (size_t i = 0; i < COUNT_OF(knobs) && site.unified; i++) {
    struct cgroup_site other = plan->relies_on[knobs[i].key] ? limit_cgroup(plan, knobs[i].key) : site;
    site.parent =
        other.parent && other.unified && path_contains(other.parent, site.parent) ? other.parent : site.parent;
  }
  return site.parent;
}

static bool apply(const struct plan *plan, const struct knob *knob, bool lasts, struct cgroups *cgroups,
                  struct failure *why) {
  struct arena *arena = plan->arena;
  struct cgroup_site site = limit_cgroup(plan, knob->key);
  if (!site.parent || site.unified != knob->unified) {
    return true;
  }
  const char *parent = place_for(plan, site), *path = text_format(arena, "%s/%s%d", parent, prefix, (int)getpid());
  if (!strings_contain(&cgroups->made, path)) {
    sweep(arena, parent);
    if (mkdir(path, 0755) != 0 && errno != EEXIST) {
      return fail_errno(why, "cannot make the cgroup %s", path);
    }
    list_push(arena, &cgroups->made, path);
    list_push(arena, &cgroups->origins, site.own);
  }
  double offset = knob->offset + (lasts && knob->key == KEY_LIMIT_PROCESSES ? SERVER_PROCESSES : 0);
  return put(arena, path, knob->file, policy_number(plan->policy, knob->key) * knob->scale + offset) ||
         knob->optional || fail_errno(why, "cannot set %s in %s/%s", schema_short_name(knob->key), path, knob->file);
}

bool cgroups_join(const struct setup *setup, bool lasts, struct cgroups *cgroups, struct failure *why) {
  const struct plan *plan = setup->plan;
  *cgroups = (struct cgroups){.arena = plan->arena};
  for (size_t i = 0; i < COUNT_OF(knobs) && setup->choice->builtin && !plan->root.foreign; i++) {
    if (plan->relies_on[knobs[i].key] && !apply(plan, &knobs[i], lasts, cgroups, why)) {
      return false;
    }
  }
  list_each(path, &cgroups->made) {
    if (!put(plan->arena, *path, "cgroup.procs", getpid())) {
      return fail_errno(why, "cannot join the cgroup %s", *path);
    }
  }
  return true;
}

void cgroups_leave(struct cgroups *cgroups) {
  list_each(origin, &cgroups->origins) {
    (void)put(cgroups->arena, *origin, "cgroup.procs", getpid()); /* at worst we share the limits */
  }
}

unsigned long cgroups_memory_kills(const struct cgroups *cgroups) {
  static const char *const files[] = {"memory.events", "memory.oom_control"};
  static const char label[] = "\noom_kill ";
  unsigned long kills = 0;
  list_each(path, &cgroups->made) {
    cleanup_arena struct arena arena = arena_scratch(cgroups->arena);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
      const char *line = strstr(file_text(&arena, path_join(&arena, *path, files[i]), LARGEST_FILE, ""), label);
      kills += line ? strtoul(line + strlen(label), NULL, 10) : 0;
    }
  }
  return kills;
}

/* When the backend itself was killed, the other processes take a moment to follow. What stays, a sweep removes. */
void cgroups_remove(const struct cgroups *cgroups) {
  int tries = 0;
  list_each(path, &cgroups->made) {
    while (rmdir(*path) != 0 && errno == EBUSY && tries++ < REMOVAL_TRIES) {
      usleep(REMOVAL_PAUSE_US);
    }
  }
}
