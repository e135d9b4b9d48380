#include "feature/git/launches.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/git/copy.h"
#include "os/descriptor.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TRIES = 8 };

static const char *all_launches(struct arena *arena, const struct plan *plan) {
  struct host host = *plan->host;
  host.arena = arena;
  host.variables = value_copy(arena, host.variables);
  return host_own(&host, BASE_STATE, "conversations/git-v1");
}

/* A directory's lock means something only on one machine. */
static const char *prefix_of(struct arena *arena, const struct plan *plan) {
  char machine[256] = "";
  (void)gethostname(machine, sizeof machine - 1);
  return digest(arena, text_format(arena, "%s %s", machine, plan->workspace->path), 16);
}

/* Fails if another launch has it, or has just taken it for an abandoned one and removed it. */
static int lock(const char *path) {
  int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) != 0 || access(path, F_OK) != 0)) {
    descriptor_close(&fd);
  }
  return fd;
}

bool launch_directory_create(struct launch_directory *self, struct arena *arena, const struct plan *plan) {
  const char *all = all_launches(arena, plan);
  char real[PATH_MAX];
  if (!realpath(all, real) && !(directory_create(all, 0700) && realpath(all, real))) {
    return false;
  }
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    char *path = text_format(arena, "%s/%s.XXXXXX", real, prefix_of(arena, plan));
    if (mkdtemp(path) && (self->lock = lock(path)) >= 0) {
      self->path = path;
      return true;
    }
  }
  return false;
}

void launch_directory_close(struct launch_directory *self, bool keep) {
  if (self->path && !keep) {
    (void)tree_remove(self->path); /* or the next launch does */
  }
  if (self->path) {
    descriptor_close(&self->lock);
  }
  self->path = NULL;
}

/* Only to the files that this Plan would carry changes to itself. */
static void recover(struct arena *scratch, const struct plan *plan, const char *path, struct strings *notes) {
  struct launch_directory abandoned = {path, lock(path)};
  bool waits = false;
  if (abandoned.lock < 0) {
    return;
  }
  list_each(region, &plan->regions) {
    const struct git_copy *wanted = region_copy(plan, region);
    if (wanted && wanted->common) {
      struct config_copy copy = copy_describe(scratch, path, region->node, wanted);
      strings_extend(scratch, notes, copy_sync(scratch, plan, &copy, MOMENT_ABANDONED).items);
      waits |= copy.waits;
    }
  }
  launch_directory_close(&abandoned, waits);
}

struct strings launches_recover(struct arena *scratch, const struct plan *plan) {
  struct strings notes = {0},
                 launches = directory_paths(scratch, all_launches(scratch, plan), prefix_of(scratch, plan), "");
  list_each(path, &launches) {
    recover(scratch, plan, *path, &notes);
  }
  return notes;
}
