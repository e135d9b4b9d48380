/* Setting aside, for each call: before the command, while it runs, and after it. */
#include "sandbox/service.h"
#include "sandbox/mask_watch.h"

#include "base/path.h"
#include "feature/aside/check.h"
#include "feature/aside/checkout.h"
#include "feature/aside/finish.h"
#include "feature/aside/guardian.h"
#include "feature/aside/repositories.h"
#include "feature/aside/restorer.h"
#include "os/descriptor.h"
#include "sandbox/audit.h"

#include <fcntl.h>

enum {
  FIRST_TICK_MS = 25, /* taking inotify down again costs milliseconds, which a short command should not pay */
  TICK_MS = 1000,
  TICKS_PER_SEARCH = 5,
  SEARCH_PER_MS = 8, /* directories, for each millisecond that the command took */
  MOST_HELD = 256,
};

struct watcher {
  const struct plan *plan;
  struct baseline baseline;
  struct running running;
  struct checkouts checkouts;
  struct process guardian;
  int channel, lifeline;
  struct strings alarms;
  LIST(int) held; /* descriptors that keep an inode's number from being given to its replacement */
  uv_timer_t timer;
  unsigned ticks;
  long long logged; /* up to when what was set aside is in the log */
  bool active;
};

static void on_event(uv_fs_event_t *event, const char *name, int events, int status) {
  struct watcher *self = event->data;
  (void)events, (void)status;
  list_each(subject, &self->baseline.subjects) {
    if (subject->held && (!name || text_equal(name, path_name(subject->path)))) {
      check_mounts(&self->baseline);
      return;
    }
  }
}

/* git's config is judged by what it says. For any other file, only the first version is sure to be the user's. */
static void listen_for_replacements(struct watcher *self, uv_loop_t *loop) {
  struct arena *arena = self->baseline.arena;
  struct strings parents = {0};
  list_each(subject, &self->baseline.subjects) {
    if (subject->held && !subject->mended && subject->guard && subject->content != CONTENT_GIT_CONFIG &&
        spot_look(spot_at(subject->path)).form != FORM_DIRECTORY) {
      strings_add_once(arena, &parents, path_parent(arena, subject->path));
    }
  }
  directories_listen(arena, loop, &parents, on_event, self);
  check_mounts(&self->baseline);
}

static bool have_guardian(struct watcher *self, struct failure *why) {
  return self->guardian.pid > 0 || guardian_start(&self->guardian, self->plan->host, &self->baseline, &self->running,
                                                  self->channel, self->lifeline, why);
}

/* An agent runs for hours, so nothing of this may stay in memory. */
static void check_meanwhile(struct watcher *self, bool live, long budget) {
  struct arena scratch = {.exhausted = self->baseline.arena->exhausted};
  struct host host = *self->plan->host;
  host.arena = &scratch;
  host.variables = value_copy(&scratch, host.variables);
  (void)check_run(&(struct check){&self->baseline, &host, live, .alarms = &self->alarms}, budget);
  struct strings news = {0};
  long long now = clock_nanoseconds();
  finish_announce(&host, &self->baseline, self->logged ? self->logged : self->baseline.launched, &news);
  self->logged = now;
  if (news.count > 0) { /* the result may be hours away */
    audit_check(&host, self->baseline.launch, &news);
  }
  running_save(&self->running, &scratch, &self->baseline);
  arena_release(&scratch);
}

static void on_tick(uv_timer_t *timer) {
  struct watcher *self = timer->data;
  (void)have_guardian(self, &(struct failure){0}); /* or the holder still stands in for it */
  if (self->ticks++ == 0) {
    listen_for_replacements(self, timer->loop);
    return;
  }
  if (self->ticks == 2) { /* a short command should not pay for this either */
    check_note_held(&self->baseline);
  }
  check_meanwhile(self, true, self->ticks % TICKS_PER_SEARCH == 2 ? LONG_SEARCH : BRIEF_SEARCH);
}

/* A prompt runs git and direnv, so a command must not get to one by suspending itself sooner than by ending. */
static void on_suspend(void *state) {
  struct watcher *self = state;
  if (self->active) {
    check_meanwhile(self, false, LONG_SEARCH);
    (void)have_guardian(self, &(struct failure){0}); /* or nothing more is checked until it is continued */
  }
}

static const struct landmarks *landmarks_of(const struct call *call) {
  bool wanted = call->find_landmarks && policy_flag(call->setup.plan->policy, KEY_GUARD_GIT);
  return wanted ? call->find_landmarks(call->landmarks_context) : NULL;
}

static bool before_call(void *state, struct call *call, struct failure *why) {
  struct watcher *self = state;
  const struct plan *plan = call->setup.plan;
  *self = (struct watcher){.plan = plan, .channel = call->spec->channel, .lifeline = call->lifeline[0]};
  if (!policy_flag(plan->policy, KEY_ENABLED) || exec_only_reads(call->exec)) {
    return true;
  }
  struct baselines others = running_others(plan->host, plan->workspace->path);
  const struct choice *choice = call->setup.choice;
  self->baseline = survey_plan(plan,
                               backend_mends(choice)                 ? HOLDING_MENDS
                               : backend_has_mounts(choice->builtin) ? HOLDING_MOUNTS
                                                                     : HOLDING_NONE,
                               &others, landmarks_of(call));
  self->baseline.launch = call->record;
  self->active = self->baseline.subjects.count > 0 || self->baseline.searches;
  if (!self->active) {
    return true;
  }
  self->checkouts = checkouts_begin(&self->baseline);
  self->running = running_create(plan->host, plan->workspace->path);
  running_save(&self->running, plan->arena, &self->baseline);
  /* A fork is a tenth of a short call. Until the first tick, a holder that has the file can finish the check instead.
   */
  bool guarded = (!call->sandbox && self->running.fd >= 0) || have_guardian(self, why);
  list_each(subject, &self->baseline.subjects) {
    if (subject->held && !subject->mended && self->held.count < MOST_HELD) {
      list_push(plan->arena, &self->held, open(subject->path, O_PATH | O_CLOEXEC | O_NOFOLLOW));
    }
  }
  uv_update_time(&call->loop);
  int error = uv_timer_init(&call->loop, &self->timer);
  self->timer.data = self;
  error = error ? error : uv_timer_start(&self->timer, on_tick, FIRST_TICK_MS, TICK_MS);
  return guarded && (!error || fail(why, "cannot start a timer: %s", uv_strerror(error)));
}

static void finish(struct watcher *self, const struct call *call) {
  struct host *host = self->plan->host;
  struct baseline *baseline = &self->baseline;
  long long earned = (clock_nanoseconds() - baseline->launched) / 1000000 * SEARCH_PER_MS;
  /* With no file, the guardian would not know what has been done here. */
  long budget = self->running.fd < 0    ? LONGEST_SEARCH
                : earned > LONG_SEARCH  ? LONG_SEARCH
                : earned > BRIEF_SEARCH ? (long)earned
                                        : BRIEF_SEARCH;
  baseline->landmarks = landmarks_of(call);
  bool complete = check_run(&(struct check){baseline, host, .alarms = &self->alarms}, budget);
  baseline->landmarks = NULL;
  finish_announce(host, baseline, baseline->launched, &self->alarms);
  checkouts_end(&self->checkouts, baseline, self->plan, &self->alarms);
  list_each(fd, &self->held) {
    descriptor_close(fd);
  }
  if (!complete) {
    baseline->ended = clock_nanoseconds();
    baseline->unsaved = true;
    running_save(&self->running, host->arena, baseline);
  }
  if (complete || baseline->unsaved) {
    if (baseline->searches && !baseline->surveyed) {
      survey_remember(host, baseline);
    }
    running_remove(&self->running);
    guardian_dismiss(&self->guardian);
  } else {
    (void)have_guardian(self, &(struct failure){0}); /* or the next launch finds the file abandoned */
    descriptor_close(&self->running.fd);
    guardian_delegate(&self->guardian);
  }
}

static void after_call(void *state, struct call *call) {
  struct watcher *self = state;
  const struct plan *plan = self->plan;
  if (self->active) {
    finish(self, call);
  }
  strings_extend(plan->arena, &call->outcome.alarms, self->alarms.items);
  if (!call->outcome.backend_failed) { /* or the call may be tried again, and this outcome dropped */
    strings_extend(plan->arena, &call->outcome.alarms, untold_take(plan->host, plan->workspace->path).items);
  }
}

/* What a crash has left unchecked must not be in the Plan, as if it were the user's. */
const struct service aside_service = {
    .call_size = sizeof(struct watcher), finish_abandoned, before_call, after_call, &aside_restorer, on_suspend};
