#include "feature/git/open_paths.h"

#include "base/path.h"

/* Our state and caches hold what commands have written, and /proc and /dev lead somewhere else for each process. */
static bool is_open(const struct plan *plan, struct host *host, const struct node *node) {
  return plan_region(plan, node)->access == ACCESS_WRITE || path_contains("/proc", node->path) ||
         path_contains("/dev", node->path) ||
         node_contains(walk_path(host, host_own(host, BASE_STATE, NULL)).node, node) ||
         node_contains(walk_path(host, host_own(host, BASE_CACHE, NULL)).node, node);
}

bool path_is_open(const void *context, const char *path) {
  const struct whereabouts *self = context;
  struct host host = *self->plan->host;
  host.arena = self->scratch;
  host.variables = value_copy(self->scratch, host.variables);
  walk_forget(&host);
  const struct node *from = walk_path(&host, text_after(path, "~/") ? host_home(&host) : self->worktree).node;
  if (*path == '~' && !(path = text_after(path, "~/"))) {
    return true;
  }
  for (; text_after(path, "../"); path += 3) {
    from = from->parent ? from->parent : from;
  }
  size_t length = strlen(path);
  while (length > 1 && path[length - 1] == '/') {
    length--;
  }
  for (const char *const *suffix = WORDS("", "/.git", ".git"); *suffix; suffix++) { /* as git tries them */
    struct walk walk = walk_from(&host, from, text_format(self->scratch, "%.*s%s", (int)length, path, *suffix));
    const struct node *objects = walk_child(&host, walk.node, "objects");
    if (objects->kind == NODE_DIRECTORY && !access_reaches_host(plan_region(self->plan, objects)->access)) {
      return true; /* the next launch would show it */
    }
    list_push(self->scratch, &walk.detours, walk.node);
    list_each(node, &walk.detours) {
      if (is_open(self->plan, &host, *node)) {
        return true;
      }
    }
  }
  return false;
}
