/* What a name stands for when its callers differ. No call runs under a looser policy than it asked for. */
#include "sandbox/lasting/holder.h"

#include "base/path.h"
#include "host/conversation.h"
#include "host/names.h"

#include <stdio.h>
#include <stdlib.h>

enum { REPLAN_MS = 10000 };

void admission_tidy(struct holder *self) {
  bool may_be_shared = self->phase != SANDBOX_CLOSED && self->applied != self->terms; /* by an update that failed */
  for (struct terms **link = self->terms ? &self->terms->older : NULL; link && *link;) {
    struct terms *terms = *link;
    if (terms == self->first || terms == self->applied || (may_be_shared && terms->used)) {
      link = &terms->older;
    } else {
      *link = terms->older;
      terms_free(terms);
    }
  }
}

static bool is_busy(const struct holder *self, const struct guest *besides) {
  guests_each(guest, self) {
    if (guest != besides && (guest_runs(guest) || guest->state == GUEST_WAITING)) {
      return true;
    }
  }
  return false;
}

/* A process keeps what it has open, so narrowing takes a restart. Calls in the foreground finish as they began. */
static void stop_jobs(struct holder *self, struct guest *caller, struct arena *arena) {
  self->too_loose = true;
  guests_each(guest, self) {
    if (guest->job && guest_runs(guest) && !guest->deadline) {
      guest_stop(guest, "It was stopped, because the sandbox's policy became stricter.");
      const char *note = text_format(arena, "Job %d (%.80s) was stopped, because the policy became stricter.",
                                     guest->job, guest->command);
      caller ? guest_tell(caller, &(struct event){EVENT_NOTE, note})
             : audience_relay(self, &(struct event){EVENT_NOTE, note});
    }
  }
}

/* A call checks afterwards what it may have left in the writable paths, so it has to know them before it has them. */
static void warn_of_new_paths(struct holder *self, const struct terms *old, const struct terms *next) {
  const struct plan *before = terms_plan(old);
  bool wider = false;
  list_each(region, &terms_plan(next)->regions) {
    wider |=
        region->access == ACCESS_WRITE && region->boundary && plan_region(before, region->node)->access != ACCESS_WRITE;
  }
  guests_each(guest, self) {
    if (wider && guest->state == GUEST_INSIDE) {
      guest->replans++;
      self->replan_deadline = clock_milliseconds() + REPLAN_MS;
      guest_send(guest, (struct frame){HOLDER_REPLAN}, next->words.items[0]);
      guest_rouse(guest);
    }
  }
}

static void accept_terms(struct holder *self, struct terms *next, struct guest *caller) {
  struct terms *old = self->terms;
  const struct plan *plan = terms_plan(next);
  bool tightens = old && terms_lost(old, next).count > 0;
  if (tightens) {
    stop_jobs(self, caller, &next->arena);
  }
  if (old) {
    warn_of_new_paths(self, old, next);
  }
  const char *file = old || self->owned ? NULL : name_file(plan->host, "workspace");
  if (file && conversation_create(plan->host, path_parent(plan->arena, file), &(struct failure){0})) {
    /* Without it, a call from a subdirectory is refused as one from another workspace. */
    (void)file_replace(plan->arena, file, plan->workspace->path, strlen(plan->workspace->path));
  }
  self->serial += !old || tightens || !text_equal(old->policy, next->policy);
  next->older = old;
  self->terms = next;
  admission_tidy(self);
}

static struct terms *read_terms(const struct holder *self, const struct strings *words, struct failure *why) {
  return terms_read(self->arena, self->program, self->evaluator, words, why);
}

bool admission_renew(struct holder *self, const struct strings *words, struct failure *why) {
  struct terms *next =
      self->terms ? read_terms(self, words && words->count > 0 ? words : &self->terms->words, why) : NULL;
  if (next) {
    next->plain = self->terms->plain;
    accept_terms(self, next, NULL);
  }
  return next || (!self->terms && fail(why, "the sandbox %s has run nothing yet", self->name));
}

static void queue(struct guest *guest) {
  guest->serial = guest->holder->serial;
  guest->state = GUEST_WAITING;
}

void admission_knock(struct guest *guest, int flags, const struct strings *words) {
  const struct terms *terms = guest->holder->terms;
  free(guest->command);
  guest->command = words->count == 2 ? strdup(words->items[1]) : NULL;
  guest->flags = flags;
  (void)snprintf(guest->shape, sizeof guest->shape, "%s", guest->command ? words->items[0] : "");
  if (!guest->command) {
    guest_send(guest, (struct frame){HOLDER_REFUSED}, "cannot take the call");
  } else if (terms && text_equal(terms->shape, guest->shape)) {
    queue(guest);
  } else {
    guest_send(guest, (struct frame){HOLDER_WANTS_JOB}, NULL);
  }
}

enum verdict_on_terms { TERMS_ACCEPTED, TERMS_ADOPT_OURS, TERMS_REFUSED };

/* The floor and the grants are read afresh for every job, so the same options can give another policy by now. And the
 * same policy can give another Plan, with the caller's variables: `exposed` gets what ours would leave open to it. */
static bool asks_the_same(const struct holder *self, struct terms *next, struct strings *exposed) {
  bool same = text_equal(self->terms->policy, next->policy);
  struct terms *again = same && !exposed ? NULL : read_terms(self, &self->terms->words, &(struct failure){0});
  same = same || (again && text_equal(again->policy, next->policy));
  if (exposed) {
    *exposed = terms_exposed(again ? again : self->terms, next);
  }
  terms_free(again);
  terms_enter(next);
  return same;
}

/* The first line about each of the first few keys. */
static const char *summarise(struct arena *arena, const struct strings *lines) {
  enum { MOST_NAMED = 3 };
  struct strings some = {0};
  const char *last = "";
  list_each(line, lines) {
    size_t length = strcspn(*line, ":");
    if (some.count <= MOST_NAMED && strncmp(last, *line, length + 1) != 0) {
      list_push(arena, &some, some.count < MOST_NAMED ? text_format(arena, "%.200s", *line) : "and more");
    }
    last = *line;
  }
  return some.count > 0 ? text_format(arena, " (%s)", strings_join(arena, &some, "; ")) : "";
}

static enum verdict_on_terms weigh(struct holder *self, const struct guest *guest, struct terms *next,
                                   struct failure *why) {
  const struct terms *old = self->terms;
  const char *workspace = terms_plan(old)->workspace->path;
  struct strings exposed = {0};
  bool busy = is_busy(self, guest), may_adopt = busy || (next->plain && !old->plain);
  bool same = asks_the_same(self, next, may_adopt && !self->owned ? &exposed : NULL);
  if (self->owned) { /* to name an agent's sandbox, and say nothing else, is to ask for it as it is */
    fail(why, "the sandbox %s belongs to %s, and has another policy than these options ask for; leave them out",
         self->name, terms_plan(old)->host->agent ? "an agent" : "Neovim");
    return same || next->plain ? TERMS_ADOPT_OURS : TERMS_REFUSED;
  }
  if (!text_equal(workspace, terms_plan(next)->workspace->path)) {
    fail(why, "the sandbox %s belongs to %s; go there, choose another name, or close it with flemma-sandbox stop %s",
         self->name, workspace, self->name);
    return TERMS_REFUSED;
  }
  if (same && !busy) {
    return TERMS_ACCEPTED;
  }
  struct strings lost = same ? exposed : terms_lost(old, next);
  lost = lost.count > 0 ? lost : exposed;
  if (lost.count == 0 && (same || (next->plain && may_adopt))) {
    return TERMS_ADOPT_OURS;
  }
  fail(why,
       "the sandbox %s is in use under %s policy than this asks for%s. Repeat the %s that opened it, or close "
       "it with flemma-sandbox stop %s",
       self->name, lost.count > 0 ? "a looser" : "another", summarise(&next->arena, &lost),
       same ? "environment" : "options", self->name);
  return busy ? TERMS_REFUSED : TERMS_ACCEPTED;
}

/* The guest has built its Plan from our job, on a machine that has changed since we built ours. */
static bool renew_for(struct guest *guest, unsigned serial, struct failure *why) {
  struct holder *self = guest->holder;
  return (serial == self->serial ||
          fail(why, "the policy of the sandbox %s has just changed; try again", self->name)) &&
         admission_renew(self, NULL, why);
}

void admission_weigh(struct guest *guest, const struct frame *frame, const struct strings *words) {
  struct holder *self = guest->holder;
  struct failure why;
  enum verdict_on_terms verdict = TERMS_REFUSED;
  struct terms *next = NULL;
  if (frame->number == STANDING_ADOPTED) {
    verdict = renew_for(guest, frame->call, &why) ? TERMS_ACCEPTED : TERMS_REFUSED;
  } else if (!self->terms && self->owned && frame->number != STANDING_OWNER) {
    fail(&why, "the sandbox %s is only just starting; try again", self->name);
  } else if ((next = read_terms(self, words, &why))) {
    next->plain = frame->number == STANDING_PLAIN;
    bool rules = !self->terms || (self->owned && frame->number == STANDING_OWNER);
    verdict = rules ? TERMS_ACCEPTED : weigh(self, guest, next, &why);
  }
  bool is_news = next && (!self->terms || !text_equal(self->terms->shape, next->shape));
  (verdict == TERMS_ACCEPTED && is_news) ? accept_terms(self, next, guest) : terms_free(next);
  if (self->terms) {
    terms_enter(self->terms); /* a credential's command runs with these variables */
  }
  if (verdict == TERMS_ACCEPTED) {
    queue(guest);
  } else if (verdict == TERMS_ADOPT_OURS) {
    guest_send(guest, (struct frame){HOLDER_ADOPT, self->serial}, self->terms->words.items[0]);
  } else {
    guest_send(guest, (struct frame){HOLDER_REFUSED}, why.message);
  }
}
