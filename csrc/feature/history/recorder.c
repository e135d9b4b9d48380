#include "feature/history/recorder.h"

#include "feature/history/protocol.h"
#include "os/descriptor.h"
#include "sandbox/lasting/claim.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
  PAUSE_MS = 500, /* ends a step */
  LONGEST_STEP_MS = 30000,
  LAST_BREATH_MS = 50, /* a process namespace ends just after its first process has closed its descriptors */
};

static void admit(struct recorder *self, int socket, bool greeted) {
  struct guest *guest = memory_resize(self->arena, NULL, sizeof *guest);
  *guest = (struct guest){self->guests, socket, -1, greeted, .author.terms.arena = arena_scratch(self->arena)};
  self->guests = guest;
}

/* Lets go of those that have gone, once no process of their calls is left. */
static void see_off(struct recorder *self) {
  for (struct guest **link = &self->guests, *guest; (guest = *link) && !self->over;) {
    bool lives = guest->active && clock_milliseconds() < guest->give_up && !descriptor_is_ready(guest->lifeline, 0);
    if (guest->socket >= 0 || lives) {
      link = &guest->next;
      continue;
    }
    if (guest->active) {
      (void)poll(NULL, 0, guest->lifeline < 0 ? 0 : LAST_BREATH_MS);
      recorder_end_for(self, guest);
    }
    *link = guest->next;
    descriptor_close(&guest->lifeline);
    arena_release(&guest->author.terms.arena);
    free(guest);
  }
}

/* While calls run. Returns when it has to be called again. */
static long long keep_up(struct recorder *self) {
  struct author *author = ledger_author(&self->ledger);
  const struct catalog_node *root = self->ledger.store.catalog.root;
  long long now = clock_milliseconds();
  recorder_beat(self, now);
  if (now >= self->next_listen && watches_drain(&self->ledger.watches)) {
    self->next_listen = now + LISTEN_EVERY_MS;
    self->first_heard = self->first_heard ? self->first_heard : now;
    self->last_heard = now;
  }
  long long due = self->first_heard            ? MIN(self->last_heard + PAUSE_MS, self->first_heard + LONGEST_STEP_MS)
                  : root->stale || root->leads ? self->next_sweep
                                               : INT64_MAX;
  due = author->steps_from < 0 ? INT64_MAX : MAX(due, author->steps_from);
  if (now >= due) {
    recorder_step(self, author);
  }
  return MIN(MIN(due, self->next_heartbeat), now < self->next_listen ? self->next_listen : INT64_MAX);
}

/* Nothing is heard while no call runs, so an idle recorder never wakes. */
static void serve_once(struct recorder *self) {
  cleanup_arena struct arena scratch = arena_scratch(self->arena);
  LIST(struct pollfd) events = {0};
  bool busy = self->ledger.authors;
  long long wake = busy ? keep_up(self) : self->guests ? INT64_MAX : self->idle_since + self->idle_ms;
  long long now = clock_milliseconds();
  const int own[] = {self->listener, self->holder, busy && now >= self->next_listen ? self->ledger.watches.fd : -1};
  for (size_t i = 0; i < COUNT_OF(own); i++) {
    list_push(&scratch, &events, (struct pollfd){own[i], POLLIN});
  }
  for (const struct guest *guest = self->guests; guest; guest = guest->next) {
    list_push(&scratch, &events, (struct pollfd){guest->socket >= 0 ? guest->socket : guest->lifeline, POLLIN});
  }
  if (self->over || poll(events.items, events.count, (int)MIN(MAX(wake - now, 0), INT32_MAX)) < 0) {
    return;
  }
  const struct pollfd *event = events.items + COUNT_OF(own);
  for (struct guest *guest = self->guests; guest && !self->over; guest = guest->next) {
    if (event++->revents && guest->socket >= 0) {
      recorder_hear(self, guest);
    }
  }
  see_off(self);
  int socket = events.items[0].revents ? accept(self->listener, NULL, NULL) : -1;
  if (socket >= 0) {
    admit(self, socket, false);
  }
  if (events.items[1].revents && events.items[1].fd == self->holder && descriptor_is_ready(self->holder, 0)) {
    descriptor_close(&self->holder);
  }
  self->over |= !self->guests &&
                (self->holder < 0 || self->listener < 0 || clock_milliseconds() >= self->idle_since + self->idle_ms);
}

int recorder_run(struct arena *arena, const char *store, const char *link) {
  struct recorder self = {arena, store, link, .holder = -1};
  struct failure why;
  self.ledger = (struct ledger){arena, .gaps_arena = arena_scratch(arena), .landmarks_arena = arena_scratch(arena),
                                .progress = recorder_progress, .context = &self};
  if (dup2(STDIN_FILENO, SOCKET_FILE_FD) < 0 || dup2(STDIN_FILENO, KEY_FD) < 0 || signal(SIGXFSZ, SIG_IGN) == SIG_ERR) {
    return EXIT_FAILURE;
  }
  admit(&self, FIRST_GUEST_FD, true);
  /* Without a listener it serves its first guest, and the next waits its turn. */
  self.listener = name_claim(arena, link, &why);
  if (self.listener < 0 && errno == EEXIST) {
    recorder_reply(&self, self.guests, (struct frame){RECORDER_FAILED, .number = EEXIST}, WORDS(why.message));
    _exit(EXIT_SUCCESS);
  }
  while (!self.over) {
    serve_once(&self);
  }
  name_release(link);
  descriptor_close(&self.listener);
  for (struct guest *guest = self.guests; guest; guest = guest->next) {
    descriptor_close(&guest->socket);
  }
  if (self.opened) {
    descriptor_close(&self.ledger.running);
    stores_sweep(&self.ledger.store);
  }
  _exit(EXIT_SUCCESS); /* freeing the catalog would only take time */
}
