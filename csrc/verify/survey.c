/* What the files that derive probes have in common. */
#include "verify/probes.h"

#include "base/path.h"

#include <unistd.h>

static bool needs_target(enum action action) {
  return action != ACTION_SETUID && action != ACTION_CAPABILITIES && action != ACTION_TYPE && action != ACTION_LINGER;
}

void survey_add(struct survey *survey, struct probe probe) {
  probe.area = survey->area;
  probe.watched = probe.watched ? probe.watched : probe.target;
  if (!probe.skipped && !probe.target && needs_target(probe.action)) {
    probe.skipped = "no decoy can be made";
  }
  list_push(survey->arena, &survey->probes, probe);
}

bool survey_can_write(const struct node *directory) {
  return directory->kind == NODE_DIRECTORY && !path_contains("/sys", directory->path) &&
         !path_contains("/proc", directory->path) && access(directory->path, W_OK | X_OK) == 0;
}

const char *survey_show(const struct survey *survey, const char *path) {
  const char *workspace = survey->plan->workspace->path, *home = survey->plan->home->path;
  if (text_equal(path, workspace)) {
    return "the workspace";
  }
  if (path_contains(workspace, path) && !path_contains(workspace, home)) {
    return path + strlen(workspace) + 1;
  }
  return path_shorten(survey->arena, home, path);
}
