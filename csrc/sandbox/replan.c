#include "sandbox/replan.h"

#include "rules/build.h"
#include "sandbox/hidden_check.h"

#include <sys/stat.h>
#include <unistd.h>

static bool was_found(const struct region *region) {
  return region->boundary && !region->missing && region->node->kind != NODE_MISSING && region->node->parent;
}

/* An inode's number is soon given out again, so the change time counts too. */
static bool is_as_found(const struct node *node, const struct stat *now, bool in_doubt) {
  struct stamp stamp = stamp_of(now);
  return stamp_is_of(&node_stat(node)->stamp, now) &&
         (stamp.changed == node->stamp.changed || (S_ISDIR(now->st_mode) && !in_doubt));
}

bool plan_is_outdated(const struct plan *plan, bool in_doubt) {
  list_each(region, &plan->regions) {
    struct stat now;
    if (was_found(region) && !rule_has(region->rule, TRAIT_FIXTURE) &&
        (lstat(region->node->path, &now) != 0 || !is_as_found(region->node, &now, in_doubt))) {
      return true;
    }
  }
  return false;
}

const struct plan *plan_rebuild(const struct plan *old, struct failure *why) {
  walk_forget(old->host);
  const struct plan *built = plan_build(old->host, old->policy, why);
  struct plan *plan = built ? plan_amend(built) : NULL;
  if (plan) {
    plan->net = old->net;
    network_set_mode(plan, plan->net.mode);
  }
  return plan;
}

void remove_mount_points(const struct plan *plan) {
  list_each(region, &plan->regions) {
    const struct node *node = region->node;
    if (was_found(region) && region->access == ACCESS_HIDDEN && region->outer->access == ACCESS_WRITE &&
        (node->kind != NODE_FILE || node_stat(node)->mode & 0333 || node->stamp.size > 0) &&
        is_bare_mount_point(node->path)) {
      (void)unlink(node->path); /* if it stays, it is empty */
    }
  }
}
