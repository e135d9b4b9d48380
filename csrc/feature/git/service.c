/* Gives a sandbox private copies of git's config files, and keeps them in step while anything runs in it. */
#include "sandbox/service.h"

#include "base/digest.h"
#include "base/path.h"
#include "feature/git/attempts.h"
#include "feature/git/copy.h"
#include "feature/git/flags.h"
#include "feature/git/launches.h"
#include "feature/git/stubs.h"
#include "os/descriptor.h"
#include "sandbox/mounts/regions.h"
#include "tree/tree.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Taking inotify down again costs milliseconds, which every short command would pay. A tick costs two stats a file. */
enum { TICK_MS = 100, MOST_TOLD = 32 };

struct keeper {
  struct sandbox *sandbox;
  struct launch_directory directory;
  LIST(struct config_copy) copies;
  LIST(struct stubs_copy) stubs;
  LIST(struct stand_in) stand_ins;
  struct attempts attempts;
  uv_timer_t timer;
  struct strings recovered; /* notes that wait for the first call to end */
  uint64_t told[MOST_TOLD]; /* the sums of the notes since it was last idle, which are not repeated */
  size_t told_count;
  bool runs_commands, active, ticks;
  bool just_woke; /* for the call that is about to begin, so that all is in step */
};

static void tell(struct keeper *self, const char *text) {
  struct sha256 hash = sha256_start();
  sha256_add(&hash, text, strlen(text));
  uint64_t sum = sha256_finish(&hash);
  for (size_t i = 0; i < self->told_count && i < MOST_TOLD; i++) {
    if (self->told[i] == sum) {
      return;
    }
  }
  self->told[self->told_count++ % MOST_TOLD] = sum;
  sandbox_note(self->sandbox, text);
}

static void sync_all(struct keeper *self, enum moment moment) {
  cleanup_arena struct arena scratch = arena_scratch(self->sandbox->arena);
  list_each(copy, &self->copies) {
    struct strings notes = copy_sync(&scratch, self->sandbox->plan, copy, moment);
    list_each(note, &notes) {
      tell(self, *note);
    }
  }
}

/* A mount is lost when the host removes its directory, as tools that prune empty ones do. The links are regions, and so
 * are mended like any guard. */
static void mount_directories(struct keeper *self) {
  struct sandbox *sandbox = self->sandbox;
  list_each(stand_in, &self->stand_ins) {
    if (stand_in->link || sandbox->root < 0 || sandbox->killed || sandbox->exited) {
      continue;
    }
    cleanup_fd int shown = open_beneath(sandbox->root, stand_in->path);
    if (shown >= 0 && is_mount_root(shown)) {
      continue;
    }
    if (shown < 0 && text_equal(path_name(stand_in->path), COPY_CARRIER)) {
      cleanup_arena struct arena scratch = arena_scratch(sandbox->arena);
      cleanup_fd int parent = open_beneath(sandbox->root, path_parent(&scratch, stand_in->path));
      shown = mkdirat(parent, COPY_CARRIER, 0777) == 0 ? open_beneath(sandbox->root, stand_in->path) : -1;
    }
    sandbox->outdated |=
        shown < 0 || !remount_one(sandbox->mount_namespace, stand_in_order(stand_in), &(struct failure){0});
  }
}

static void on_call(void *state) {
  struct keeper *self = state;
  if (!self->just_woke) {
    mount_directories(self);
    sync_all(self, MOMENT_BUSY);
  }
  self->just_woke = false;
}

static void on_tick(uv_timer_t *timer) {
  struct keeper *self = timer->data;
  mount_directories(self);
  sync_all(self, MOMENT_BUSY);
  attempts_read(&self->attempts);
}

static void set_ticking(struct keeper *self, bool on) {
  if (!self->ticks && self->copies.count + self->attempts.files.count > 0) {
    (void)uv_timer_init(self->sandbox->loop, &self->timer); /* none of these can fail */
    sandbox_adopt(self->sandbox, &self->timer);
    self->timer.data = self;
    self->ticks = true;
  }
  if (self->ticks) {
    (void)(on ? uv_timer_start(&self->timer, on_tick, TICK_MS, TICK_MS) : uv_timer_stop(&self->timer));
  }
}

static bool has_directory(struct keeper *self, const struct plan *plan) {
  return self->directory.path || launch_directory_create(&self->directory, self->sandbox->arena, plan);
}

/* Only older versions of git make the directory. One that has entries is in use, and is left in sight. */
static bool add_carrier(struct keeper *self, struct arena *scratch, const struct plan *plan, const struct node *common,
                        const struct config_copy *copy) {
  list_each(other, &self->copies) {
    if (text_equal(other->folder, copy->folder)) {
      return true;
    }
  }
  const char *path = path_join(scratch, common->path, COPY_CARRIER);
  const struct region *around = plan_region(plan, &(struct node){path, COPY_CARRIER, strlen(path), common});
  if (around->access != ACCESS_WRITE) {
    return false;
  }
  cleanup_fd int parent = open(common->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  cleanup_fd int fd = spot_open_directory((struct spot){parent, COPY_CARRIER});
  struct directory entries = {0};
  if (fd >= 0 ? !directory_list_at(scratch, fd, &entries) || entries.count > 0
              : mkdirat(parent, COPY_CARRIER, 0777) != 0 &&
                    spot_look((struct spot){parent, COPY_CARRIER}).form != FORM_DIRECTORY) {
    return false;
  }
  list_push(self->sandbox->arena, &self->stand_ins,
            (struct stand_in){text_copy(self->sandbox->arena, path), copy->folder});
  return true;
}

static bool add_config(struct keeper *self, struct arena *scratch, const struct plan *plan,
                       const struct region *region) {
  struct arena *arena = self->sandbox->arena;
  const struct git_copy *wanted = region->rule->copy;
  if (!has_directory(self, plan)) {
    return false;
  }
  struct config_copy copy = copy_describe(arena, self->directory.path, region->node, wanted);
  if (!copy_create(scratch, plan, &copy) || !add_carrier(self, scratch, plan, wanted->common, &copy)) {
    return false;
  }
  list_push(arena, &self->stand_ins, (struct stand_in){copy.path, copy.link, .link = true});
  list_push(arena, &self->copies, copy);
  return true;
}

static void add_stubs(struct keeper *self, struct arena *scratch, const struct plan *plan, const struct node *node) {
  struct arena *arena = self->sandbox->arena;
  if (node->kind != NODE_DIRECTORY || !has_directory(self, plan)) {
    return;
  }
  struct stubs_copy stubs = {text_copy(arena, node->path),
                             path_join(arena, self->directory.path, digest(scratch, node->path, 16))};
  if (stubs_refresh(scratch, &stubs)) {
    list_push(arena, &self->stand_ins, (struct stand_in){stubs.path, stubs.folder});
    list_push(arena, &self->stubs, stubs);
  }
}

static bool is_known(const struct keeper *self, const char *path) {
  bool known = false;
  list_each(stand_in, &self->stand_ins) {
    known |= text_equal(stand_in->path, path);
  }
  list_each(file, &self->attempts.files) {
    known |= text_equal(file->path, path);
  }
  return known;
}

/* What gets no copy stays read-only. */
static void add_copies(struct keeper *self, struct arena *scratch, const struct plan *plan) {
  list_each(region, &plan->regions) {
    const struct git_copy *wanted = region_copy(plan, region);
    if (!wanted || is_known(self, region->node->path)) {
      continue;
    }
    bool possible = self->sandbox->setup.takes_mounts && !meets_arguments(plan, region->node->path);
    if (!wanted->common && possible) {
      add_stubs(self, scratch, plan, region->node);
    } else if (wanted->common && !(possible && add_config(self, scratch, plan, region))) {
      attempts_watch(&self->attempts, self->sandbox->arena, region->node->path);
    }
  }
}

static bool plan_has_copies(const struct plan *plan) {
  list_each(region, &plan->regions) {
    if (region_copy(plan, region)) {
      return true;
    }
  }
  return false;
}

static bool start(void *state, struct sandbox *sandbox, struct failure *why) {
  struct keeper *self = state;
  const struct plan *plan = sandbox->plan;
  (void)why;
  *self = (struct keeper){sandbox, .attempts.fd = -1};
  if (!policy_flag(plan->policy, KEY_ENABLED) || !sandbox_runs_commands(sandbox)) {
    return true;
  }
  self->runs_commands = true;
  /* With no mounts, git writes the real file, which is judged afterwards. */
  self->active = backend_has_mounts(sandbox->setup.choice->builtin);
  cleanup_arena struct arena scratch = arena_scratch(sandbox->arena);
  struct strings notes = plan_has_copies(plan) ? launches_recover(&scratch, plan) : (struct strings){0};
  list_each(note, &notes) {
    list_push(sandbox->arena, &self->recovered, text_format(sandbox->arena, "From an earlier command: %s", *note));
  }
  return true;
}

static const struct plan *amend(void *state, const struct plan *plan, struct failure *why) {
  struct keeper *self = state;
  if (!self->active) {
    return plan;
  }
  list_each(stand_in, &self->stand_ins) {
    const struct node *node = walk_path(plan->host, stand_in->path).node;
    if (!text_equal(node->name, COPY_CARRIER) && !region_copy(plan, plan_region(plan, node)) &&
        node->kind != NODE_MISSING) {
      fail(why, "the private copy of %s cannot be taken away while it runs", stand_in->path);
      return NULL;
    }
  }
  cleanup_arena struct arena scratch = arena_scratch(self->sandbox->arena);
  add_copies(self, &scratch, plan);
  set_ticking(self, self->sandbox->busy);
  struct plan *amended = plan_amend(plan);
  amended->stand_ins.items = self->stand_ins.items;
  amended->stand_ins.count = self->stand_ins.count;
  return amended;
}

static bool update(void *state, const struct plan *plan, struct failure *why) {
  (void)plan, (void)why;
  mount_directories(state);
  return true;
}

/* Whether it is about to be busy or has just been, nothing is running. */
static void on_busy(void *state, bool busy) {
  struct keeper *self = state;
  if ((self->just_woke = busy)) {
    mount_directories(self);
  }
  sync_all(self, MOMENT_IDLE);
  self->told_count = 0;
  cleanup_arena struct arena scratch = arena_scratch(self->sandbox->arena);
  for (size_t i = 0; !busy && i < self->copies.count; i++) {
    copy_unlock(&scratch, &self->copies.items[i]);
  }
  list_each(stubs, &self->stubs) {
    self->sandbox->outdated |= busy && !stubs_refresh(&scratch, stubs);
  }
  set_ticking(self, busy);
}

static void collect(void *state) {
  struct keeper *self = state;
  list_each(note, &self->recovered) {
    tell(self, *note);
  }
  self->recovered.count = 0;
  sync_all(self, MOMENT_RESULT);
  cleanup_arena struct arena scratch = arena_scratch(self->sandbox->arena);
  list_each(stubs, &self->stubs) {
    if (stubs_differ(&scratch, stubs)) {
      tell(self, text_format(&scratch,
                             "The changes in %s were not saved, because git runs those files outside the sandbox. To "
                             "install husky's hooks, the user can run this outside: npx husky",
                             stubs->path));
    }
  }
  struct strings left =
      self->runs_commands ? flags_clear_leftovers(&scratch, self->sandbox->plan) : (struct strings){0};
  list_each(note, &left) {
    tell(self, *note);
  }
  struct strings failed = attempts_take(&self->attempts, &scratch);
  list_each(path, &failed) {
    tell(self,
         text_format(&scratch,
                     "Git tried to change %s, and nothing was saved there, even if it reported success: %s. The "
                     "user can run that git command outside.",
                     *path,
                     self->sandbox->setup.takes_mounts ? "the sandbox could not make a private copy of it"
                                                       : "saving git's settings needs bubblewrap and Linux 5.12"));
  }
}

static void stop(void *state) {
  struct keeper *self = state;
  bool waits = false;
  list_each(copy, &self->copies) {
    waits |= copy->waits;
  }
  launch_directory_close(&self->directory, waits);
  descriptor_close(&self->attempts.fd);
}

const struct service git_service = {.size = sizeof(struct keeper),
                                    .start = start,
                                    .amend = amend,
                                    .update = update,
                                    .on_call = on_call,
                                    .on_busy = on_busy,
                                    .collect = collect,
                                    .stop = stop};
