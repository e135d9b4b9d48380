#include "plan/output.h"

#include "base/path.h"
#include "host/conversation.h"
#include "host/names.h"
#include "os/file.h"

static const struct node *visible_directory(const struct plan *plan, const char *path) {
  struct walk walk = walk_path(plan->host, path);
  enum access access = plan_judge(plan, path).access;
  /* The editor writes unconfined, so it must not be led out of the writable paths by a link within them. */
  list_each(detour, &walk.detours) {
    if (access != ACCESS_WRITE && plan_region(plan, *detour)->access == ACCESS_WRITE) {
      return NULL;
    }
  }
  if (plan->stage && node_contains(plan->workspace, walk.node)) { /* the real project is not ours to write */
    return NULL;
  }
  return !walk.error && (access == ACCESS_WRITE || access == ACCESS_READ) ? walk.node : NULL;
}

bool plan_place_output(const struct plan *plan, const char *wanted, bool mounts_tmp, struct output_place *place,
                       struct failure *why) {
  const struct region *tmp = plan_region(plan, walk_path(plan->host, "/tmp").node);
  const struct node *directory = visible_directory(plan, path_parent(plan->arena, wanted));
  if (!directory && tmp->rule->source) { /* directly in it, where no link of a command's is on the way */
    place->real = path_join(plan->arena, tmp->rule->source, path_name(wanted));
    place->seen = mounts_tmp ? path_join(plan->arena, tmp->node->path, path_name(wanted)) : place->real;
    return conversation_create(plan->host, tmp->rule->source, why);
  }
  const char *own = output_directory(plan->host);
  if (!directory && own) {
    directory = walk_path(plan->host, own).node; /* which the next Plan shows */
  }
  if (!directory) {
    return fail(why, "the sandbox could not read %s; change %s", wanted, schema[KEY_OUTPUT_PATH_FORMAT].name);
  }
  place->real = place->seen = path_join(plan->arena, directory->path, path_name(wanted));
  return directory_create(directory->path, 0700) || fail_errno(why, "cannot create %s", directory->path);
}
