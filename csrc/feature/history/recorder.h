/* The recorder: the one process that writes a workspace's history. recorder.c has its loop, and requests.c answers its
 * guests. */
#pragma once

#include "feature/history/ledger.h"
#include "wire/frame.h"

enum { LISTEN_EVERY_MS = 100 };

struct guest {
  struct guest *next;
  int socket, lifeline;
  bool greeted, active;
  long long give_up; /* on its lifeline, once the socket has closed */
  struct author author;
};

struct recorder {
  struct arena *arena;
  const char *path, *link;
  struct ledger ledger;
  struct guest *guests, *asking;
  int listener, holder;
  bool opened, over;
  long long idle_ms, idle_since;
  long long next_progress, next_heartbeat, next_listen, next_sweep, first_heard, last_heard;
};

/* Its first guest is at FIRST_GUEST_FD. */
int recorder_run(struct arena *arena, const char *store, const char *link);

/* Takes one frame from a guest, or its going. */
void recorder_hear(struct recorder *self, struct guest *guest);
void recorder_reply(const struct recorder *self, const struct guest *guest, struct frame frame,
                    const char *const *words);
/* For a guest that has gone without a word. */
void recorder_end_for(struct recorder *self, struct guest *guest);
/* Ends an entry of a long run. */
void recorder_step(struct recorder *self, struct author *author);
void recorder_beat(struct recorder *self, long long now);
void recorder_progress(void *context, size_t done, size_t total);
