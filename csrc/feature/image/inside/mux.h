/* A supervised launch needs five streams, and all that reaches a container on every platform is stdin and stdout.
 * So the five travel as frames:
 *
 *   supervisor  ->  enter --carry  ->  podman run -i  ->  enter --tunnel  ->  enter, as under any other backend
 *
 * A lane sends only as much as its other end has room for, so a full one never holds up a signal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum lane_id { LANE_ORDERS, LANE_INPUT, LANE_REPORTS, LANE_OUTPUT, LANE_ERRORS, LANE_COUNT };

enum frame_kind {
  FRAME_DATA,
  FRAME_END,     /* the writer has finished */
  FRAME_CREDIT,  /* `amount` bytes have been passed on */
  FRAME_REFUSED, /* the reader is gone */
  FRAME_FILLER,  /* follows data: podman holds back a last byte that could begin its keys for detaching */
  FRAME_SIZE,    /* of the terminal: `amount` is rows << 16 | columns */
};

/* `amount` bytes follow a FRAME_DATA. Both ends share a processor, and so a byte order. */
struct frame {
  uint16_t kind, lane;
  uint32_t amount;
};

enum { RELAY_CHUNK = 1 << 15, RELAY_WINDOW = 1 << 18 };

struct lane {
  int fd; /* -1 once it is closed */
  bool sends;
  bool ended;       /* no more will arrive */
  bool owes_notice; /* the other end has yet to hear that it is closed */
  size_t in_flight; /* sent and not credited; or passed on and not credited */
  size_t start, length;
  char queue[RELAY_WINDOW];
};

struct relay {
  int from, to; /* the link to the other end; -1 once closed */
  int terminal; /* takes each FRAME_SIZE; or -1 */
  uint32_t size_to_send;
  struct lane lanes[LANE_COUNT];
  size_t received, sent, composed;
  char incoming[2 * (sizeof(struct frame) + RELAY_CHUNK)];
  char outgoing[(LANE_COUNT + 1) * (3 * sizeof(struct frame) + RELAY_CHUNK)];
};

/* Takes over the descriptors, one for each lane or -1. The outer end sends orders and input; the inner one the rest. */
void relay_begin(struct relay *relay, bool outer, int from, int to, const int fds[LANE_COUNT]);
/* Waits for something to do, with every signal let through, and does it. False for a frame that makes no sense. */
bool relay_turn(struct relay *relay);
bool relay_take_frames(struct relay *relay);
/* Whether every lane that goes this way has ended, and all of it has been passed on. */
bool relay_is_drained(const struct relay *relay, bool sending);
