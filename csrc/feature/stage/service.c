#include "feature/stage/service.h"

#include "base/path.h"
#include "base/version.h"
#include "feature/stage/upper.h"
#include "os/descriptor.h"
#include "os/mount_table.h"

#include <poll.h>
#include <unistd.h>

enum { ANNOUNCE_AFTER_MS = 500 };

struct waiting {
  const struct job *job;
  struct outcome *outcome;
  long long began;
  bool announced;
};

static bool keep_waiting(void *context, struct failure *why) {
  static const char notice[] = "flemma-sandbox: waiting for another run to leave this project's stage\n";
  struct waiting *self = context;
  long long waited = clock_milliseconds() - self->began;
  struct pollfd editor = {.fd = self->job->channel, .events = POLLIN};
  if (poll(&editor, 1, 0) > 0) { /* it has nothing more to send but its closing */
    self->outcome->cancelled = true;
    return fail(why, "it was cancelled while it waited for the stage");
  }
  if (!self->announced && waited > ANNOUNCE_AFTER_MS && isatty(STDERR_FILENO)) {
    self->announced = descriptor_write(STDERR_FILENO, notice, sizeof notice - 1);
  }
  return self->job->timeout <= 0 || (double)waited < self->job->timeout * 1000 ||
         fail(why, "another run has held this project's stage for %g s; staged runs take turns, so end that one",
              self->job->timeout);
}

/* A mount needs the real file that it protects to be in the view. Where the stage has something else, the real one is
 * out of reach anyway, and the backend must neither make a mount point in the stage nor follow a staged link. */
static void skip_shadowed_mounts(struct stage *stage, struct plan *plan) {
  list_each(region, &plan->regions) {
    if (region->boundary && region->node != plan->workspace && node_contains(plan->workspace, region->node)) {
      region->shadowed = upper_shadows(stage, region->node->path + strlen(plan->workspace->path) + 1);
    }
  }
}

bool stage_begin_run(struct stage *stage, const struct job *job, struct outcome *outcome) {
  struct plan *plan = job->request->plan;
  struct waiting waiting = {job, outcome, clock_milliseconds()};
  struct failure why;
  if (job->selection.choice.builtin != &bwrap_backend) {
    *outcome = (struct outcome){.error = "policy.staged needs the bwrap backend", .code = EXIT_CANNOT_START};
    return false;
  }
  if (stage_open(stage, plan, &(struct patience){keep_waiting, &waiting}, &why) && upper_refresh(stage, &why) &&
      stage_unsettle(stage, &why)) {
    skip_shadowed_mounts(stage, plan);
    stage_restore_modes(stage);
    return true;
  }
  stage_close(stage);
  outcome->error = text_copy(plan->arena, why.message);
  outcome->code = EXIT_CANNOT_START;
  return false;
}

static const char *mount_beneath(const struct plan *plan) {
  struct mount_table table = {0};
  (void)mount_table_read(plan->arena, &table, &(struct failure){0}); /* it only words a failure better */
  list_each(mount, &table) {
    if (path_contains(plan->workspace->path, mount->place) && !text_equal(plan->workspace->path, mount->place)) {
      return mount->place;
    }
  }
  return NULL;
}

void stage_end_run(struct stage *stage, struct outcome *outcome) {
  struct failure why;
  const char *mount = outcome->error && strstr(outcome->error, "overlay mount") ? mount_beneath(stage->plan) : NULL;
  if (mount) {
    outcome->error = text_format(stage->arena,
                                 "the workspace cannot be staged, because the kernel lays no overlay on a tree that "
                                 "holds a mount (%s); unmount that, or switch policy.staged off",
                                 mount);
  }
  (void)tree_remove_at(stage->directory, "work/work"); /* its mode of 000 would trip whoever cleans up after us */
  if (!stage_reopen(stage, &why) || !stage_settle(stage, &why)) {
    list_push(stage->arena, &stage->notes, text_copy(stage->arena, why.message));
  }
  strings_extend(stage->arena, &outcome->alarms, stage->notes.items);
  stage_close(stage);
}
