/* The baselines of running launches, one file each. A file is locked for as long as somebody will finish its check,
 * so one that is not has been abandoned. Each line is a whole baseline, and the last one counts. */
#pragma once

#include "feature/aside/survey.h"

struct running {
  const char *path;
  int fd; /* -1 when there is no file */
};

/* A launch goes on without the file if it cannot be made, since its guardian has the baseline too. */
struct running running_create(struct host *host, const char *workspace);
void running_save(const struct running *running, struct arena *scratch, struct baseline *baseline);
bool running_load(const struct running *running, struct arena *arena, struct baseline *baseline);
void running_remove(struct running *running);
/* Those of the launches that are running in a workspace now. */
struct baselines running_others(struct host *host, const char *workspace);
/* Whether a launch there is running, or is still being checked. */
bool running_any(struct host *host, const char *workspace);
/* The files on this machine, of any workspace. */
struct strings running_files(struct host *host);
/* Takes one over if it has been abandoned. */
bool running_claim(const char *path, struct running *running);

/* Alarms that found nobody to tell wait for the workspace's next launch. */
void untold_add(struct host *host, const char *workspace, const struct strings *alarms);
struct strings untold_take(struct host *host, const char *workspace);
