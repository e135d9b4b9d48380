#include "backend/limits.h"

#include "base/path.h"
#include "os/file.h"

#include <unistd.h>

enum { LARGEST_FILE = 1 << 16 };

static const struct limit {
  enum key_id key;
  const char *controller, *rlimit, *rlimit_mechanism;
} limits[] = {
    /* Not RLIMIT_AS: runtimes reserve far more address space than they use. */
    {KEY_LIMIT_MEMORY, "memory", "data", "RLIMIT_DATA, for each process and not for shared mappings"},
    {KEY_LIMIT_PROCESSES, "pids", "processes", "RLIMIT_NPROC"},
    {KEY_LIMIT_OPEN_FILES, NULL, "files", "RLIMIT_NOFILE"},
    {KEY_LIMIT_CPUS, "cpu", NULL, "nothing"},
    {KEY_LIMIT_TMP_SIZE, NULL, NULL, "the size of a tmpfs"},
};

static const struct limit *limit_of(enum key_id key) {
  for (size_t i = 0; i < COUNT_OF(limits); i++) {
    if (limits[i].key == key) {
      return &limits[i];
    }
  }
  return NULL;
}

static const char *read_text(struct arena *arena, const char *path) {
  return text_trimmed(arena, file_text(arena, path, LARGEST_FILE, ""));
}

static bool lists(struct arena *arena, const char *text, char separator, const char *name) {
  struct strings names = text_split(arena, text, separator);
  return strings_contain(&names, name);
}

static bool is_ours(struct arena *arena, const char *cgroup) {
  return access(cgroup, W_OK) == 0 && access(path_join(arena, cgroup, "cgroup.procs"), W_OK) == 0;
}

/* A version 2 cgroup that holds processes cannot hand controllers down, so ours goes beside it, in the nearest
 * ancestor that does. */
static struct cgroup_site unified_site(struct arena *arena, const char *own, const char *controller) {
  for (const char *at = own; path_contains("/sys/fs/cgroup", at) && is_ours(arena, at); at = path_parent(arena, at)) {
    if (lists(arena, read_text(arena, path_join(arena, at, "cgroup.subtree_control")), ' ', controller)) {
      return (struct cgroup_site){at, own, true};
    }
  }
  return (struct cgroup_site){0};
}

struct cgroup_site limit_cgroup(const struct plan *plan, enum key_id key) {
  struct arena *arena = plan->arena;
  const char *controller = limit_of(key)->controller;
  struct strings lines =
      controller ? text_split(arena, read_text(arena, "/proc/self/cgroup"), '\n') : (struct strings){0};
  list_each(line, &lines) {
    struct strings fields = text_split(arena, *line, ':');
    const char *path = fields.count >= 3 ? *line + (fields.items[2] - fields.items[0]) : NULL;
    if (path && !*fields.items[1]) { /* listed last, after any version 1 hierarchies */
      return unified_site(arena, path_simplify(arena, text_format(arena, "/sys/fs/cgroup%s", path)), controller);
    }
    if (path && lists(arena, fields.items[1], ',', controller)) {
      const char *own = path_simplify(arena, text_format(arena, "/sys/fs/cgroup/%s%s", controller, path));
      return (struct cgroup_site){is_ours(arena, own) ? own : NULL, own, false};
    }
  }
  return (struct cgroup_site){0};
}

bool limit_has_cgroup(const struct plan *plan, enum key_id key) {
  const char *controller = limit_of(key)->controller;
  return controller && (plan->root.foreign ? plan->root.engine->has_controller(plan->arena, controller)
                                           : limit_cgroup(plan, key).parent != NULL);
}

const char *limit_mechanism(const struct plan *plan, enum key_id key) {
  return limit_has_cgroup(plan, key) ? text_format(plan->arena, "a cgroup (%s)", limit_of(key)->controller)
                                     : limit_of(key)->rlimit_mechanism;
}

static const char *limit_loss(const struct plan *plan, enum key_id key, bool own_user_namespace) {
  if ((key != KEY_LIMIT_CPUS && key != KEY_LIMIT_PROCESSES) || limit_has_cgroup(plan, key)) {
    return NULL;
  }
  if (key == KEY_LIMIT_CPUS) {
    return "no cgroup with the cpu controller is delegated to you";
  }
  return geteuid() == 0 ? "RLIMIT_NPROC does not bind root, and no cgroup can be made"
         : own_user_namespace
             ? NULL
             : "it needs a cgroup or a user namespace, or your processes outside would count against it";
}

const char *limit_loss_apart(const struct plan *plan, enum key_id key) {
  return limit_loss(plan, key, !plan->privileged);
}

const char *limit_loss_shared(const struct plan *plan, enum key_id key) {
  return limit_loss(plan, key, false);
}

void limit_options(const struct plan *plan, bool own_user_namespace, struct strings *options) {
  for (const struct limit *limit = limits; limit < limits + COUNT_OF(limits); limit++) {
    if (plan->relies_on[limit->key] && limit->rlimit && !limit_loss(plan, limit->key, own_user_namespace) &&
        !limit_has_cgroup(plan, limit->key)) {
      strings_add(plan->arena, options, "--limit", limit->rlimit,
                  text_format(plan->arena, "%.0f", policy_number(plan->policy, limit->key)));
    }
  }
}
