#include "feature/agent/acp/rules.h"

#include "base/path.h"

#include <errno.h>

/* What lies in /proc depends on who looks, and opening a FIFO or a device could hang the editor. */
static bool is_ordinary(const struct walk *walk) {
  list_each(detour, &walk->detours) {
    if (path_contains("/proc", (*detour)->path)) {
      return false;
    }
  }
  return !path_contains("/proc", walk->node->path) && walk->node->kind != NODE_SPECIAL &&
         walk->node->kind != NODE_SOCKET;
}

struct verdict inspection_judge(const struct inspection *inspection, const char *path) {
  struct arena arena = {.exhausted = inspection->arena->exhausted};
  struct plan now = *inspection->plan;
  now.host = host_new(&arena, now.host->workspace, now.host->program);
  struct verdict verdict = plan_judge(&now, path);
  struct walk walk = walk_path(now.host, path);
  verdict.error = is_ordinary(&walk) ? verdict.error : ENXIO;
  verdict.path = text_copy(inspection->arena, verdict.path);
  arena_release(&arena);
  return verdict;
}
