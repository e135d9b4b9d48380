#include "sandbox/replan.h"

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
    if (was_found(region) && region->rule->key != KEY_ENABLED &&
        (lstat(region->node->path, &now) != 0 || !is_as_found(region->node, &now, in_doubt))) {
      return true;
    }
  }
  return false;
}

bool request_replan(struct request *request, struct failure *why) {
  walk_forget(request->host);
  struct plan *plan = plan_build(request->host, request->policy, why);
  if (plan) {
    plan->net = request->plan->net;
    network_set_mode(plan, plan->net.mode);
    request->plan = plan;
  }
  return plan;
}

bool job_replan(const struct job *job, struct failure *why) {
  const struct backend *backend = job->selection.choice.builtin;
  return request_replan(job->request, why) && (!backend || backend_bears(job->request->plan, backend, why)) &&
         (!job->ready || job->ready(job, why));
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
