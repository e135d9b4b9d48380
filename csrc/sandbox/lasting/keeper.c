/* A holder's sandbox: opened for the first call, made to follow the terms while it is in use, and else opened again. */
#include "sandbox/lasting/holder.h"

#include "os/process.h"
#include "sandbox/service.h"

#include <poll.h>
#include <signal.h>

enum { RECOVERY_MARGIN_MS = 300 };

static void refuse_waiting(struct holder *self, const char *error, bool backend_failed) {
  guests_each(guest, self) {
    if (guest->state == GUEST_WAITING) {
      guest->state = GUEST_GREETED;
      guest_send(guest, (struct frame){HOLDER_REFUSED, .number = backend_failed}, error);
    }
  }
}

/* A mount is lost when the host replaces its file, and the new file may well get the old one's inode number. */
static bool mounts_have_changed(const struct holder *self) {
  return poll(&(struct pollfd){.fd = self->sandbox.mount_table, .events = POLLPRI}, 1, 0) != 0 || self->sandbox.astray;
}

static void on_frame(void *context, const struct frame *frame, const char *rest) {
  struct holder *self = context;
  (void)rest;
  if (frame->kind == FRAME_STARTED && self->phase == SANDBOX_OPENING) {
    (void)mounts_have_changed(self); /* from here on */
    self->phase = SANDBOX_OPEN;
    holder_settle(self);
  }
}

static void on_ended(void *context) {
  struct holder *self = context;
  struct sandbox *sandbox = &self->sandbox;
  bool never_opened = self->phase == SANDBOX_OPENING;
  terms_enter(self->first);
  sandbox_collect(sandbox);
  sandbox_close(sandbox);
  if (never_opened && !sandbox->cancelled && !sandbox->try_again) {
    refuse_waiting(self, sandbox->error ? sandbox->error : sandbox_diagnose(sandbox),
                   !sandbox->error || sandbox->mount_failed);
  }
  self->phase = SANDBOX_CLOSED;
  self->first = self->applied = NULL;
  admission_tidy(self);
  holder_settle(self);
}

static size_t count_calls(const void *context, unsigned long last) {
  const struct holder *self = context;
  size_t count = 0;
  guests_each(guest, self) {
    count += guest->state == GUEST_INSIDE && guest->call <= last;
  }
  return count;
}

static void open_sandbox(struct holder *self, struct guest *guest) {
  struct failure why;
  if (self->terms->used && !admission_renew(self, NULL, &why)) {
    refuse_waiting(self, why.message, false);
    return;
  }
  struct terms *terms = self->first = self->applied = self->terms;
  struct sandbox *sandbox = &self->sandbox;
  struct strings words = {0};
  strings_add(&terms->arena, &words, "--serve");
  terms_enter(terms);
  terms->used = true;
  self->served = self->too_loose = false;
  self->phase = SANDBOX_OPENING;
  *sandbox =
      (struct sandbox){&terms->job.sandbox, NULL, self->loop, {self, audience_hear, on_frame, on_ended, count_calls}};
  terms->job.sandbox.channel = guest->control.fd; /* a wait for the stage ends when the guest has gone */
  bool opened = sandbox_open(sandbox, &why);
  terms->job.sandbox.channel = -1;
  const int streams[DOOR_STREAM_COUNT] = {0, 0, -1, 0, -1}; /* our own input, which is /dev/null */
  if (!opened || !sandbox_launch(sandbox, streams, &words, &why)) {
    sandbox->error = text_copy(&terms->arena, why.message);
  }
  guest->state = sandbox->cancelled ? GUEST_GREETED : guest->state;
}

void keeper_close(struct holder *self) {
  if (self->phase == SANDBOX_OPEN || self->phase == SANDBOX_OPENING) {
    self->phase = SANDBOX_CLOSING;
    sandbox_kill(&self->sandbox);
  }
}

/* Its command has the grace period to end in. */
static int recover(const void *context) {
  struct host *host = terms_plan(context)->host;
  (void)poll(NULL, 0, GRACE_MS + RECOVERY_MARGIN_MS);
  for (size_t i = 0; i < service_count; i++) {
    (void)(services[i]->recover && services[i]->recover(host));
  }
  return 0;
}

/* By way of a second child, which nobody here has to wait for. */
static int start_recovery(const void *context) {
  struct process recovery;
  return !process_start(&recovery, (struct child){.function = recover, .context = context});
}

void keeper_recover(struct holder *self) {
  struct process starter;
  terms_enter(self->terms);
  if (process_start(&starter,
                    (struct child){.function = start_recovery,
                                   .context = self->terms,
                                   .flags = CHILD_DETACHED,
                                   DESCRIPTORS(DEV_NULL, DEV_NULL, DEV_NULL)})) { /* or the next call does it */
    (void)process_end(&starter, GRACE_MS);
  }
}

bool keeper_update(struct holder *self, struct failure *why) {
  guests_each(guest, self) {
    if (guest->state == GUEST_INSIDE && guest->replans > 0) {
      return fail(why, "a command that is running there does not answer; it may be suspended (process %d)", guest->pid);
    }
  }
  if (self->applied != self->terms && !self->terms->used) {
    self->terms->used = true;
    terms_enter(self->terms);
    if (sandbox_update(&self->sandbox, terms_plan(self->terms), &self->unchanged)) {
      self->applied = self->terms;
      admission_tidy(self);
      (void)mounts_have_changed(self); /* as the update has changed them */
    }
  }
  return self->applied == self->terms || fail(why, "%s", self->unchanged.message);
}

static void let_in(struct guest *guest, enum guest_state state, const struct strings *words, const int *fds,
                   size_t count) {
  const struct holder *self = guest->holder;
  uint32_t flags = state != GUEST_INSIDE ? 0
                                         : (text_equal(self->first->shape, guest->shape) ? 0 : DOOR_DATED) |
                                               (holder_count(self, GUEST_INSIDE) > 0 ? DOOR_COMPANY : 0);
  guest->state = state;
  guest->began = clock_milliseconds();
  guest->job = guest->flags & KNOCK_JOB ? ++guest->holder->last_job : 0;
  control_send(&guest->control, (struct frame){state == GUEST_INSIDE ? HOLDER_DOOR : HOLDER_ALONE, flags, guest->job},
               words, fds, count);
}

static void open_door(struct holder *self, struct guest *guest) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  struct sandbox *sandbox = &self->sandbox;
  struct strings overlaid = {0};
  int ends[2];
  if (!descriptor_socket_pair(ends)) {
    let_in(guest, GUEST_ALONE, NULL, NULL, 0);
    return;
  }
  cleanup_fd int inner = ends[0], outer = ends[1];
  list_each(node, &sandbox->setup.overlaid) {
    list_push(&scratch, &overlaid, (*node)->path);
  }
  self->served = true;
  /* The guest has work of its own to do meanwhile, and nothing starts before enter has the other end. */
  let_in(guest, GUEST_INSIDE, &overlaid, (int[]){outer, sandbox->terminals}, 1 + (sandbox->terminals >= 0));
  overlays_refresh(&sandbox->overlays);
  sandbox_set_busy(sandbox, true);
  guest->call = sandbox_begin_call(sandbox);
  control_send(&sandbox->control, (struct frame){FRAME_DOOR}, NULL, &inner, 1);
}

static void send_apart(struct holder *self, struct guest *guest, const char *reason) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  guests_each(other, self) {
    if (other->state == GUEST_INSIDE && other->flags & KNOCK_STAYS) {
      guest_tell(guest,
                 &(struct event){EVENT_NOTE, text_format(&scratch,
                                                         "This ran apart from the jobs of the sandbox %s, and may "
                                                         "not have reached them: %s. Stop them to reopen it.",
                                                         self->name, reason)});
      break;
    }
  }
  let_in(guest, GUEST_ALONE, NULL, NULL, 0);
}

static void join_open_sandbox(struct holder *self, struct guest *guest) {
  struct failure why;
  bool busy = holder_count(self, GUEST_INSIDE) > 0, changed = self->served && mounts_have_changed(self);
  if (!busy &&
      (changed || self->too_loose || self->applied != self->terms || (self->served && self->sandbox.outdated))) {
    keeper_close(self);
    return;
  }
  bool current = !changed || !self->terms->used || admission_renew(self, NULL, &why);
  if (current && self->replan_deadline) {
    return;
  }
  if (!current || (self->too_loose && !fail(&why, "a command is running there under a looser policy")) ||
      !keeper_update(self, &why)) {
    send_apart(self, guest, why.message);
  } else if (guest->serial != self->serial) {
    send_apart(self, guest, "its policy has just changed");
  } else {
    open_door(self, guest);
  }
}

/* A stage is locked for as long as it is mounted, so it stays open only for what stays. */
void keeper_admit(struct guest *guest) {
  struct holder *self = guest->holder;
  bool closed = self->phase == SANDBOX_CLOSED, brief = terms_plan(self->terms)->stage && !(guest->flags & KNOCK_STAYS);
  if (guest->serial != self->serial || !self->terms->shareable || (closed && brief)) {
    if (holder_count(self, GUEST_INSIDE) == 0 && guest->serial == self->serial) {
      keeper_close(self);
    }
    let_in(guest, GUEST_ALONE, NULL, NULL, 0);
  } else if (closed) {
    open_sandbox(self, guest);
  } else if (self->phase == SANDBOX_OPEN && !self->sandbox.exited && !self->sandbox.killed) {
    join_open_sandbox(self, guest);
  }
}
