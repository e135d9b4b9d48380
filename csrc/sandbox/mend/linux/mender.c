#include "sandbox/mend/linux/parts.h"

#include "base/path.h"
#include "os/descriptor.h"
#include "sandbox/mounts/regions.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
  RETRY_MS = 20, /* while a verdict waits */
  FIRST_ROUND_MS = 25,
  ROUND_MS = 500,
  CHECKS_PER_ROUND = 256,
  LAST_BREATH_MS = 50, /* for the sandbox to end after its supervisor */
  SLICE_NS = 100000,
};

void mender_tell(int kind, const char *text) {
  struct mender_report report = {kind, (unsigned)strlen(text)};
  /* If nobody listens, the sandbox is ending. */
  (void)(descriptor_write(MENDER_SOCKET, &report, sizeof report) &&
         descriptor_write(MENDER_SOCKET, text, report.length));
}

struct host *mender_host(struct mender *self) {
  struct host *host = arena_new(&self->scratch, struct host);
  *host = *self->plan->host;
  host->arena = &self->scratch;
  host->variables = value_copy(&self->scratch, host->variables);
  return host;
}

/* From Linux 6.12 on, a process that asks for short turns need not wait for a busy one to finish its own. */
static void ask_for_short_turns(void) {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0) {
    attributes.runtime = SLICE_NS;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0); /* it is only slower without */
  }
}

static void look_at_due(struct mender *self) {
  bool any = self->has_due;
  self->has_due = false;
  for (size_t i = 0; any && i < self->active.count; i++) {
    if (self->active.items[i]->due) {
      cover_look(self, self->active.items[i]);
    }
  }
}

/* Only the host can write in place, for as long as the mount is there. */
static void remember(struct mender *self, struct place *place) {
  struct memory copy = {0};
  memory_take(self, &copy, place->path, place->rule);
  events_read(self);
  if (!place->exposure && !place->lifted && !cover_is_missing(self, place)) { /* a mount goes before its event comes */
    memory_move(&place->good, &copy);
  }
  arena_release(&copy.arena);
}

static void follow_up(struct mender *self, struct place *place, bool last) {
  const struct exposure *exposure = place->exposure;
  bool edited = place->edited;
  place->edited = false;
  if (exposure && exposure->covers) {
    verdict_reach(self, place, last);
  } else if (exposure && exposure->doubted && !place->due &&
             (last || place_is_new_env_file(place) || clock_milliseconds() < exposure->deadline)) {
    cover_look(self, place);
  } else if (!exposure && edited && !place->awaited) {
    remember(self, place);
  }
}

static bool is_waiting(const struct place *place) {
  const struct exposure *exposure = place->exposure;
  return place->due || place->edited || (exposure && (exposure->covers || clock_milliseconds() < exposure->deadline));
}

/* Mounts come before anything else. Returns whether more is to be done. */
static bool work(struct mender *self, bool last) {
  events_read(self);
  look_at_due(self);
  drafts_read(self);
  for (size_t i = 0; i < self->active.count; i++) {
    follow_up(self, self->active.items[i], last);
    look_at_due(self);
  }
  size_t left = 0;
  bool waiting = false;
  list_each(place, &self->active) {
    waiting |= is_waiting(*place);
    if (((*place)->listed = (*place)->due || (*place)->edited || (*place)->exposure)) {
      self->active.items[left++] = *place;
    }
  }
  self->active.count = left;
  arena_release(&self->scratch);
  return waiting;
}

/* A host that never pauses must not hold a call up. */
static void conclude(struct mender *self) {
  for (int turns = 0; work(self, true) && turns < 3; turns++) {
  }
}

static void take_sample(struct mender *self) {
  long long now = file_clock();
  struct activity sample = occupants_activity(&self->scratch, self->proc);
  bool exposed = false;
  events_read(self);
  list_each(place, &self->active) {
    exposed |= (*place)->due || ((*place)->exposure && !(*place)->exposure->doubted);
  }
  if (!exposed) {
    self->quiet_since = sample.writing == self->before.writing ? self->quiet_since : now;
    self->before = sample;
  }
}

/* For what inotify cannot see: another machine's writes, and directories that cannot be watched. */
static void check_some(struct mender *self, size_t count) {
  for (size_t i = 0; i < count && i < self->places.count; i++) {
    struct place *place = &self->places.items[self->next_check++ % self->places.count];
    if (place->rule && !place->awaited && cover_is_missing(self, place)) {
      place_recheck(self, place, 0);
    }
  }
}

/* A short command should not pay for whole directories. */
static void remember_all(struct mender *self, bool directories) {
  list_each(place, &self->places) {
    const struct node *node = place->kept && place->region && !place->good.version ? place->region->node : NULL;
    if (node && (node->kind == NODE_DIRECTORY) == directories &&
        (!directories || node_contains(self->plan->workspace, node))) {
      remember(self, place);
    }
  }
}

/* What the backend has mounted may have been replaced already. */
static void begin(struct mender *self) {
  self->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  self->remounter = remounter_open(&self->arena, MENDER_NAMESPACE);
  self->root = self->remounter ? remounter_root(self->remounter) : MENDER_ROOT;
  self->proc = occupants_open(self->root);
  (void)signal(SIGIO, SIG_IGN); /* of a lease that is broken in the instant that we hold it */
  (void)prctl(PR_SET_NAME, "flemma-mender");
  ask_for_short_turns();
  places_build(self);
  for (struct place *place = self->places.items, *end = place + self->places.count; place < end; place++) {
    if (place->events && !events_watch(self, place) && errno == ENOENT) { /* as most of the secrets' directories are */
      place = place->end - 1;
    } else if (place->rule && cover_is_missing(self, place)) {
      place->rule = meets_arguments(self->plan, place->path) ? NULL : place->rule; /* the user has opened it */
      place->kept &= place->rule != NULL;
      place_recheck(self, place, 0);
    }
  }
  (void)work(self, false);
  remember_all(self, false);
}

static void answer(struct mender *self, char request) {
  if (request == REQUEST_BUSY && self->blind) {
    check_some(self, self->places.count);
  }
  conclude(self);
  self->busy = request == REQUEST_BUSY || (self->busy && request != REQUEST_IDLE);
  if (request == REQUEST_COLLECT) {
    verdict_sum_up(self);
  }
  if (request != REQUEST_IDLE) {
    mender_tell(REPORT_DONE, "");
  }
}

/* An idle sandbox has nobody to keep out, so its events wait for the next call. */
static void serve(struct mender *self) {
  long long pause = FIRST_ROUND_MS, round = clock_milliseconds() + pause;
  for (bool waiting = true, first = true;;) {
    long long left = round - clock_milliseconds();
    left = left < 0 || self->has_due ? 0 : waiting && left > RETRY_MS ? RETRY_MS : left;
    struct pollfd events[] = {
        {MENDER_SOCKET, POLLIN}, {self->inotify, POLLIN}, {self->blind ? MENDER_TABLE : -1, POLLPRI}};
    char request = REQUEST_FINISH;
    (void)poll(events, self->busy ? COUNT_OF(events) : 1, self->busy ? (int)left : -1); /* a signal is only a turn */
    if (events[0].revents && descriptor_read(MENDER_SOCKET, &request, 1) != 1) {
      (void)poll(NULL, 0, LAST_BREATH_MS);
    }
    if (events[0].revents && request == REQUEST_FINISH) {
      return;
    }
    if (events[0].revents) {
      answer(self, request);
      pause = request == REQUEST_BUSY ? FIRST_ROUND_MS : pause;
      round = request == REQUEST_BUSY ? clock_milliseconds() + pause : round;
    }
    if (events[2].revents) {
      check_some(self, self->places.count);
    }
    waiting = self->busy && work(self, false);
    if (self->busy && clock_milliseconds() >= round) {
      check_some(self, CHECKS_PER_ROUND);
      take_sample(self);
      verdict_on_lifted(self, false);
      if (first) {
        remember_all(self, true);
      }
      first = false;
      pause = pause * 2 < ROUND_MS ? pause * 2 : ROUND_MS;
      round = clock_milliseconds() + pause;
    }
  }
}

int mender_run(const void *context) {
  const struct mender_setup *setup = context;
  static struct mender self;
  self = (struct mender){
      setup->plan,         setup->restorer,      arena_scratch(setup->plan->arena), arena_scratch(setup->plan->arena),
      .busy = setup->busy, .began = file_clock()};
  begin(&self);
  self.busy = true;
  mender_tell(REPORT_DONE, "");
  serve(&self);
  conclude(&self);
  verdict_sum_up(&self);
  /* A stage or an overlay stays in use for as long as we hold anything of the sandbox's. Closing inotify takes
   * milliseconds, so that is left to our exit, which nobody waits for. */
  if (self.remounter) {
    remounter_close(self.remounter);
  }
  (void)close(MENDER_ROOT);
  descriptor_close(&self.proc);
  (void)close(MENDER_NAMESPACE);
  (void)close(MENDER_TABLE);
  mender_tell(REPORT_DONE, "");
  return EXIT_SUCCESS;
}
