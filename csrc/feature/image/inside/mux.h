/* A supervised launch needs five streams, and all that reaches a container on every platform is stdin and stdout.
 * So the five travel as frames:
 *
 *   supervisor  ->  enter --mux-outer  ->  podman run -i  ->  enter --mux-inner  ->  enter, as under any other backend
 *
 * A lane sends only as much as its other end has room for, so a full one never holds up a signal. */
#pragma once

#include "wire/frame.h"

enum lane_id { LANE_ORDERS, LANE_INPUT, LANE_REPORTS, LANE_OUTPUT, LANE_ERRORS, LANE_COUNT };

/* In these frames, the call is a lane. */
enum {
  MUX_DATA = FRAME_OF_FEATURE,
  MUX_END,     /* the writer has finished */
  MUX_CREDIT,  /* `number` bytes have been passed on */
  MUX_REFUSED, /* the reader is gone */
  MUX_FILLER,  /* follows data: podman holds back a last byte that could begin its keys for detaching */
  MUX_SIZE,    /* of the terminal: `number` is rows << 16 | columns */
};

#define MUX_OUTER "--mux-outer"
#define MUX_INNER "--mux-inner"
/* What those two are told of the command's streams. */
#define STREAMS_TERMINAL "terminal"
#define STREAMS_PLAIN "plain"
#define STREAMS_MERGED "merged"
#define STREAMS_APART "apart"

enum { MUX_CHUNK = 1 << 15, MUX_WINDOW = 1 << 18 };

struct lane {
  int fd; /* -1 once it is closed */
  bool sends;
  bool ended;       /* no more will arrive */
  bool owes_notice; /* the other end has yet to hear that it is closed */
  size_t in_flight; /* sent and not credited; or passed on and not credited */
  size_t start, length;
  char queue[MUX_WINDOW];
};

struct mux {
  int from, to; /* the link to the other end; -1 once closed */
  int terminal; /* takes each MUX_SIZE; or -1 */
  uint32_t size_to_send;
  struct lane lanes[LANE_COUNT];
  size_t received, sent, composed;
  char incoming[2 * (sizeof(struct frame) + MUX_CHUNK)];
  char outgoing[(LANE_COUNT + 1) * (3 * sizeof(struct frame) + MUX_CHUNK)];
};

/* Takes over the descriptors, one for each lane or -1. The outer end sends orders and input; the inner one the rest. */
void mux_begin(struct mux *mux, bool outer, int from, int to, const int fds[LANE_COUNT]);
/* Waits for something to do, with every signal let through, and does it. False for a frame that makes no sense. */
bool mux_turn(struct mux *mux);
bool mux_take_frames(struct mux *mux);
/* Whether every lane that goes this way has ended, and all of it has been passed on. */
bool mux_is_drained(const struct mux *mux, bool sending);

/* The two ends. The first takes the engine's command line, which ends with enter's one argument, and returns the
 * engine's exit status. The second forks, and only the child returns, with the descriptors that a supervised enter has.
 */
int mux_outer(struct arena *arena, const char *kind, const char *const *engine);
void mux_inner(const char *kind, const char *errors);
