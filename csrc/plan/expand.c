/* From an entry of a path setting to a path. */
#include "plan/plan.h"

#include "base/path.h"
#include "host/repository.h"
#include "policy/entry.h"

static const char *variable_part(void *host, const char *name) {
  return host_variable(host, name);
}

static const char *home_part(void *host, const char *user) {
  return host_home_of(host, user);
}

static const char *urn_part(void *context, enum urn urn) {
  struct host *host = context;
  if (urn == URN_CWD) {
    return host->workspace;
  }
  if (urn == URN_BUFFER) {
    struct walk file = host->chat_file ? walk_path(host, host->chat_file) : (struct walk){0};
    return file.node && !file.error && file.node->kind != NODE_DIRECTORY ? file.node->parent->path : NULL;
  }
  struct repository repository = repository_around(host, walk_path(host, host->workspace).node);
  return repository.links_back ? repository.common->path : NULL;
}

const char *plan_expand(struct host *host, const char *entry, struct failure *why) {
  struct entry_source source = {host, variable_part, home_part, urn_part};
  const char *path = entry_expand(host->arena, entry, &source, why);
  return path ? path_anchor(host->arena, host->workspace, path) : NULL;
}
