/* A directory on PATH that cannot be shown is said, so that no other program of the same name runs in silence. */
#include "rules/rules.h"

#include "base/path.h"
#include "plan/explain.h"
#include "rules/installation.h"
#include "rules/reveal.h"

#include <dirent.h>

enum { MOST_LOOKED_AT = 128 };

static bool is_seen(const struct plan *plan, const char *path) {
  return access_reaches_host(plan_judge(plan, path).access);
}

/* What runs by that name in the end, if anything does. */
static const char *replacement(struct plan *plan, const struct strings *directories, size_t place, const char *name) {
  for (size_t i = 0; i < directories->count; i++) {
    const char *path = path_join(plan->arena, directories->items[i], name);
    struct walk walk = walk_path(plan->host, path);
    if (i != place && is_executable_file(&walk) && is_seen(plan, path)) {
      return i > place ? path : NULL; /* an earlier one runs outside too */
    }
  }
  return NULL;
}

static void examine(struct plan *plan, const struct strings *directories, size_t place, bool links_too) {
  const char *directory = directories->items[place];
  struct walk walk = walk_path(plan->host, directory);
  struct directory entries = {0};
  bool seen = is_seen(plan, directory);
  if (walk.error || (seen && (!links_too || is_packaged_directory(walk.node))) ||
      !node_list(plan->host, walk.node, &entries) || (seen && entries.count > MOST_LOOKED_AT)) {
    return;
  }
  const char *lost = NULL, *other = NULL;
  list_each(entry, &entries) {
    const char *path = other || (seen && entry->type == DT_REG) ? NULL : path_join(plan->arena, directory, entry->name);
    struct walk to_file = path ? walk_path(plan->host, path) : (struct walk){0};
    if (path && is_executable_file(&to_file) && !is_seen(plan, path)) {
      other = replacement(plan, directories, place, entry->name);
      lost = other || !lost ? path : lost;
    }
  }
  if (lost) {
    const char *needed = seen ? walk_path(plan->host, lost).node->path : directory;
    plan_notice(plan, other,
                text_format(plan->arena, "%s is on PATH but out of reach (%s)%s; to use it, add %s to policy.ro_paths",
                            seen ? lost : directory, rule_describe(plan->arena, plan_judge(plan, lost).rule),
                            other ? text_format(plan->arena, ", so %s runs in its place", other) : "", needed));
  }
}

void notice_unseen_programs(struct plan *plan) {
  struct strings directories = plan->root.foreign ? (struct strings){0} : command_paths(plan, "PATH");
  bool narrow = !access_reaches_host(plan_region(plan, plan->home)->access) ||
                !access_reaches_host(plan->regions.items[0].access);
  for (size_t i = 0; i < directories.count; i++) {
    examine(plan, &directories, i, narrow);
  }
}
