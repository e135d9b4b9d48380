#include "feature/image/inside/mux.h"

#include "os/descriptor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

/* The command's streams are shared with other processes, so they stay blocking. A pipe with room takes this much. */
enum { SAFE_WRITE = 4096 };

#define lanes_each(lane, relay) for (struct lane *lane = (relay)->lanes; lane < (relay)->lanes + LANE_COUNT; lane++)

void relay_begin(struct relay *relay, bool outer, int from, int to, const int fds[LANE_COUNT]) {
  relay->from = from;
  relay->to = to;
  relay->terminal = -1;
  for (enum lane_id id = 0; id < LANE_COUNT; id++) {
    relay->lanes[id].fd = fds[id];
    relay->lanes[id].sends = (id <= LANE_INPUT) == outer;
  }
}

static bool is_passing(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void close_lane(struct relay *relay, struct lane *lane, bool notify) {
  if (lane == &relay->lanes[LANE_ORDERS] && !lane->sends) {
    (void)shutdown(lane->fd, SHUT_WR); /* reports still come back through the same socket */
  }
  descriptor_close(&lane->fd);
  lane->length = 0;
  lane->owes_notice = notify;
}

static bool enqueue(struct lane *lane, const char *bytes, size_t count) {
  if (lane->sends || lane->ended || count > RELAY_WINDOW - lane->length) {
    return false;
  }
  for (size_t part = 0; count > 0 && lane->fd >= 0; bytes += part, count -= part) {
    size_t end = (lane->start + lane->length) % RELAY_WINDOW;
    part = count < RELAY_WINDOW - end ? count : RELAY_WINDOW - end;
    memcpy(lane->queue + end, bytes, part);
    lane->length += part;
  }
  return true;
}

static bool take_frame(struct relay *relay, const struct frame *frame, const char *bytes) {
  struct lane *lane = &relay->lanes[frame->lane];
  struct winsize size = {.ws_row = (unsigned short)(frame->amount >> 16), .ws_col = (unsigned short)frame->amount};
  switch (frame->kind) {
  case FRAME_DATA:
    return enqueue(lane, bytes, frame->amount);
  case FRAME_END:
    lane->ended = true;
    return !lane->sends;
  case FRAME_CREDIT:
    if (!lane->sends || frame->amount > lane->in_flight) {
      return false;
    }
    lane->in_flight -= frame->amount;
    return true;
  case FRAME_REFUSED:
    if (lane->sends) {
      close_lane(relay, lane, false);
    }
    return lane->sends;
  case FRAME_SIZE:
    (void)ioctl(relay->terminal, TIOCSWINSZ, &size); /* the old size is all that failure costs */
    return true;
  default:
    return frame->kind == FRAME_FILLER;
  }
}

bool relay_take_frames(struct relay *relay) {
  size_t at = 0;
  for (struct frame frame; relay->received - at >= sizeof frame;) {
    memcpy(&frame, relay->incoming + at, sizeof frame);
    size_t length = frame.kind == FRAME_DATA ? frame.amount : 0;
    if (frame.lane >= LANE_COUNT || length > RELAY_CHUNK) {
      return false;
    }
    if (relay->received - at < sizeof frame + length) {
      break;
    }
    if (!take_frame(relay, &frame, relay->incoming + at + sizeof frame)) {
      return false;
    }
    at += sizeof frame + length;
  }
  memmove(relay->incoming, relay->incoming + at, relay->received -= at);
  return true;
}

static bool receive(struct relay *relay) {
  ssize_t count = read(relay->from, relay->incoming + relay->received, sizeof relay->incoming - relay->received);
  if (count > 0) {
    relay->received += (size_t)count;
  } else if (!is_passing(count)) {
    descriptor_close(&relay->from);
    lanes_each(lane, relay) {
      lane->ended = true;
    }
  }
  return relay_take_frames(relay);
}

static void compose(struct relay *relay, enum frame_kind kind, const struct lane *lane, size_t amount) {
  struct frame frame = {(uint16_t)kind, (uint16_t)(lane - relay->lanes), (uint32_t)amount};
  memcpy(relay->outgoing + relay->composed, &frame, sizeof frame);
  relay->composed += sizeof frame + (kind == FRAME_DATA ? amount : 0);
}

static void compose_notices(struct relay *relay) {
  if (relay->size_to_send) {
    compose(relay, FRAME_SIZE, relay->lanes, relay->size_to_send);
    relay->size_to_send = 0;
  }
  lanes_each(lane, relay) {
    if (lane->owes_notice) {
      compose(relay, lane->sends ? FRAME_END : FRAME_REFUSED, lane, 0);
      lane->owes_notice = false;
    } else if (!lane->sends && lane->in_flight >= RELAY_CHUNK) {
      compose(relay, FRAME_CREDIT, lane, lane->in_flight);
      lane->in_flight = 0;
    }
  }
}

static void gather(struct relay *relay, struct lane *lane) {
  ssize_t count = read(lane->fd, relay->outgoing + relay->composed + sizeof(struct frame), RELAY_CHUNK);
  if (count > 0) {
    compose(relay, FRAME_DATA, lane, (size_t)count);
    compose(relay, FRAME_FILLER, lane, 0);
    lane->in_flight += (size_t)count;
  } else if (!is_passing(count)) {
    close_lane(relay, lane, true);
  }
}

static void deliver(struct relay *relay, struct lane *lane) {
  size_t most = lane->length < SAFE_WRITE ? lane->length : SAFE_WRITE, to_end = RELAY_WINDOW - lane->start;
  ssize_t count = write(lane->fd, lane->queue + lane->start, most < to_end ? most : to_end);
  if (count > 0) {
    lane->start = (lane->start + (size_t)count) % RELAY_WINDOW;
    lane->length -= (size_t)count;
    lane->in_flight += (size_t)count;
  } else if (!is_passing(count)) {
    close_lane(relay, lane, true);
  }
}

static void transmit(struct relay *relay) {
  ssize_t count = write(relay->to, relay->outgoing + relay->sent, relay->composed - relay->sent);
  if (count > 0) {
    relay->sent += (size_t)count;
  } else if (!is_passing(count)) {
    descriptor_close(&relay->to);
  }
  if (relay->sent == relay->composed || relay->to < 0) {
    relay->sent = relay->composed = 0;
  }
}

static void want(fd_set *set, int fd, bool wanted) {
  if (fd >= 0 && wanted) {
    FD_SET(fd, set);
  }
}

static bool is_ready(const fd_set *set, int fd) {
  return fd >= 0 && FD_ISSET(fd, set);
}

/* Not poll, which on macOS refuses devices. */
bool relay_turn(struct relay *relay) {
  fd_set readable, writable;
  sigset_t none;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  sigemptyset(&none);
  if (relay->composed == 0 && relay->to >= 0) {
    compose_notices(relay);
  }
  want(&readable, relay->from, true);
  want(&writable, relay->to, relay->composed > 0);
  lanes_each(lane, relay) {
    bool has_room = relay->to >= 0 && relay->composed == 0 && lane->in_flight + RELAY_CHUNK <= RELAY_WINDOW;
    want(lane->sends ? &readable : &writable, lane->fd, lane->sends ? has_room : lane->length > 0);
  }
  if (pselect(FD_SETSIZE, &readable, &writable, NULL, NULL, &none) < 0) {
    return errno == EINTR;
  }
  bool sound = !is_ready(&readable, relay->from) || receive(relay);
  lanes_each(lane, relay) {
    if (is_ready(lane->sends ? &readable : &writable, lane->fd)) {
      (lane->sends ? gather : deliver)(relay, lane);
    }
    if (!lane->sends && lane->ended && lane->length == 0 && lane->fd >= 0) {
      close_lane(relay, lane, false);
    }
  }
  if (relay->composed > 0) {
    transmit(relay);
  }
  return sound;
}

bool relay_is_drained(const struct relay *relay, bool sending) {
  for (const struct lane *lane = relay->lanes; lane < relay->lanes + LANE_COUNT; lane++) {
    if (lane->sends == sending && lane->fd >= 0) {
      return false;
    }
  }
  return !sending || relay->composed == 0;
}
