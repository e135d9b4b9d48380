/* The stage's part in a sandbox, which holds it for as long as it is open. */
#include "sandbox/service.h"

#include "base/path.h"
#include "feature/stage/bases.h"
#include "feature/stage/upper.h"
#include "os/descriptor.h"
#include "os/mount_table.h"

enum { ANNOUNCE_AFTER_MS = 500 };

struct waiting {
  struct sandbox *sandbox;
  long long began;
  bool announced;
};

static bool keep_waiting(void *context, struct failure *why) {
  struct waiting *self = context;
  struct sandbox *sandbox = self->sandbox;
  long long waited = clock_milliseconds() - self->began;
  double timeout = sandbox->only ? sandbox->only->timeout : 0;
  if (descriptor_is_ready(sandbox->spec->channel, 0)) { /* it has nothing more to send but its closing */
    sandbox->cancelled = true;
    return fail(why, "it was cancelled while it waited for the stage");
  }
  if (!self->announced && waited > ANNOUNCE_AFTER_MS) {
    self->announced = true;
    (void)sandbox_tell(sandbox, (struct event){EVENT_WAITING, "waiting for another run to leave this project's stage"});
  }
  return timeout <= 0 || (double)waited < timeout * 1000 ||
         fail(why, "another run has held this project's stage for %g s; staged runs take turns, so end that one",
              timeout);
}

/* A mount needs the real file that it protects to be in the view. Where the stage has something else, the real one is
 * out of reach anyway, and the backend must neither make a mount point in the stage nor follow a staged link. */
static const struct plan *skip_shadowed_mounts(struct stage *stage) {
  struct plan *plan = plan_amend(stage->plan);
  struct region *regions = plan_amend_regions(plan);
  for (struct region *region = regions; region < regions + plan->regions.count; region++) {
    if (region->boundary && region->node != plan->workspace && node_contains(plan->workspace, region->node)) {
      region->shadowed = upper_shadows(stage, region->node->path + strlen(plan->workspace->path) + 1);
    }
  }
  return plan;
}

struct staging {
  struct sandbox *sandbox;
  struct stage stage;
  bool open;
};

/* Waits for the stage, and fits the Plan's mounts to what is staged. */
static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct staging *self = state;
  struct stage *stage = &self->stage;
  const struct plan *plan = sandbox->plan;
  struct waiting waiting = {sandbox, clock_milliseconds()};
  self->sandbox = sandbox;
  if (!plan->stage || !policy_flag(plan->policy, KEY_ENABLED)) {
    return true;
  }
  if (!backend_can(sandbox->setup.choice->builtin, CAN_OVERLAY)) {
    return fail(why, "policy.staged needs the bwrap backend");
  }
  self->open = stage_open(stage, plan, &(struct patience){keep_waiting, &waiting}, why) && upper_refresh(stage, why) &&
               stage_unsettle(stage, why);
  if (!self->open) {
    stage_close(stage);
    return false;
  }
  bases_keep_index(stage);
  sandbox->plan = sandbox->setup.plan = skip_shadowed_mounts(stage);
  stage_restore_modes(stage);
  return true;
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

static void stop(void *state) {
  struct staging *self = state;
  struct stage *stage = &self->stage;
  struct failure why;
  if (!self->open) {
    return;
  }
  self->open = false;
  const char *mount =
      strstr(buffer_text(&self->sandbox->complaint), "overlay mount") ? mount_beneath(stage->plan) : NULL;
  if (mount) {
    self->sandbox->error =
        text_format(stage->arena,
                    "the workspace cannot be staged, because the kernel lays no overlay on a tree that "
                    "holds a mount (%s); unmount that, or switch policy.staged off",
                    mount);
  }
  (void)tree_remove_at(stage->directory, "work/work"); /* its mode of 000 would trip whoever cleans up after us */
  if (!stage_reopen(stage, &why) || !stage_settle(stage, &why)) {
    list_push(stage->arena, &stage->notes, text_copy(stage->arena, why.message));
  }
  list_each(note, &stage->notes) {
    sandbox_alarm(self->sandbox, *note);
  }
  stage_close(stage);
}

const struct service stage_service = {sizeof(struct staging), start, .stop = stop};
