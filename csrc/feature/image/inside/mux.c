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

#define lanes_each(lane, mux) for (struct lane *lane = (mux)->lanes; lane < (mux)->lanes + LANE_COUNT; lane++)

void mux_begin(struct mux *mux, bool outer, int from, int to, const int fds[LANE_COUNT]) {
  mux->from = from;
  mux->to = to;
  mux->terminal = -1;
  for (enum lane_id id = 0; id < LANE_COUNT; id++) {
    mux->lanes[id].fd = fds[id];
    mux->lanes[id].sends = (id <= LANE_INPUT) == outer;
  }
}

static bool is_passing(ssize_t result) {
  return result < 0 && (errno == EAGAIN || errno == EINTR);
}

static void close_lane(struct mux *mux, struct lane *lane, bool notify) {
  if (lane == &mux->lanes[LANE_ORDERS] && !lane->sends) {
    (void)shutdown(lane->fd, SHUT_WR); /* reports still come back through the same socket */
  }
  descriptor_close(&lane->fd);
  lane->length = 0;
  lane->owes_notice = notify;
}

static bool enqueue(struct lane *lane, const char *bytes, size_t count) {
  if (lane->sends || lane->ended || count > MUX_WINDOW - lane->length) {
    return false;
  }
  for (size_t part = 0; count > 0 && lane->fd >= 0; bytes += part, count -= part) {
    size_t end = (lane->start + lane->length) % MUX_WINDOW;
    part = count < MUX_WINDOW - end ? count : MUX_WINDOW - end;
    memcpy(lane->queue + end, bytes, part);
    lane->length += part;
  }
  return true;
}

static bool take_frame(struct mux *mux, const struct frame *frame, const char *bytes) {
  struct lane *lane = &mux->lanes[frame->call];
  uint32_t amount = (uint32_t)frame->number;
  struct winsize size = {.ws_row = (unsigned short)(amount >> 16), .ws_col = (unsigned short)amount};
  switch (frame->kind) {
  case MUX_DATA:
    return enqueue(lane, bytes, frame->size);
  case MUX_END:
    lane->ended = true;
    return !lane->sends;
  case MUX_CREDIT:
    if (!lane->sends || amount > lane->in_flight) {
      return false;
    }
    lane->in_flight -= amount;
    return true;
  case MUX_REFUSED:
    if (lane->sends) {
      close_lane(mux, lane, false);
    }
    return lane->sends;
  case MUX_SIZE:
    (void)ioctl(mux->terminal, TIOCSWINSZ, &size); /* the old size is all that failure costs */
    return true;
  default:
    return frame->kind == MUX_FILLER;
  }
}

bool mux_take_frames(struct mux *mux) {
  size_t at = 0;
  for (struct frame frame; mux->received - at >= sizeof frame;) {
    memcpy(&frame, mux->incoming + at, sizeof frame);
    size_t length = frame.size;
    if (frame.call >= LANE_COUNT || length > MUX_CHUNK) {
      return false;
    }
    if (mux->received - at < sizeof frame + length) {
      break;
    }
    if (!take_frame(mux, &frame, mux->incoming + at + sizeof frame)) {
      return false;
    }
    at += sizeof frame + length;
  }
  memmove(mux->incoming, mux->incoming + at, mux->received -= at);
  return true;
}

static bool receive(struct mux *mux) {
  ssize_t count = read(mux->from, mux->incoming + mux->received, sizeof mux->incoming - mux->received);
  if (count > 0) {
    mux->received += (size_t)count;
  } else if (!is_passing(count)) {
    descriptor_close(&mux->from);
    lanes_each(lane, mux) {
      lane->ended = true;
    }
  }
  return mux_take_frames(mux);
}

static void compose(struct mux *mux, uint32_t kind, const struct lane *lane, size_t amount) {
  struct frame frame = {kind, (uint32_t)(lane - mux->lanes), (int32_t)amount, kind == MUX_DATA ? (uint32_t)amount : 0};
  memcpy(mux->outgoing + mux->composed, &frame, sizeof frame);
  mux->composed += sizeof frame + frame.size;
}

static void compose_notices(struct mux *mux) {
  if (mux->size_to_send) {
    compose(mux, MUX_SIZE, mux->lanes, mux->size_to_send);
    mux->size_to_send = 0;
  }
  lanes_each(lane, mux) {
    if (lane->owes_notice) {
      compose(mux, lane->sends ? MUX_END : MUX_REFUSED, lane, 0);
      lane->owes_notice = false;
    } else if (!lane->sends && lane->in_flight >= MUX_CHUNK) {
      compose(mux, MUX_CREDIT, lane, lane->in_flight);
      lane->in_flight = 0;
    }
  }
}

static void gather(struct mux *mux, struct lane *lane) {
  ssize_t count = read(lane->fd, mux->outgoing + mux->composed + sizeof(struct frame), MUX_CHUNK);
  if (count > 0) {
    compose(mux, MUX_DATA, lane, (size_t)count);
    compose(mux, MUX_FILLER, lane, 0);
    lane->in_flight += (size_t)count;
  } else if (!is_passing(count)) {
    close_lane(mux, lane, true);
  }
}

static void deliver(struct mux *mux, struct lane *lane) {
  size_t most = lane->length < SAFE_WRITE ? lane->length : SAFE_WRITE, to_end = MUX_WINDOW - lane->start;
  ssize_t count = write(lane->fd, lane->queue + lane->start, most < to_end ? most : to_end);
  if (count > 0) {
    lane->start = (lane->start + (size_t)count) % MUX_WINDOW;
    lane->length -= (size_t)count;
    lane->in_flight += (size_t)count;
  } else if (!is_passing(count)) {
    close_lane(mux, lane, true);
  }
}

static void transmit(struct mux *mux) {
  ssize_t count = write(mux->to, mux->outgoing + mux->sent, mux->composed - mux->sent);
  if (count > 0) {
    mux->sent += (size_t)count;
  } else if (!is_passing(count)) {
    descriptor_close(&mux->to);
  }
  if (mux->sent == mux->composed || mux->to < 0) {
    mux->sent = mux->composed = 0;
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
bool mux_turn(struct mux *mux) {
  fd_set readable, writable;
  sigset_t none;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  sigemptyset(&none);
  if (mux->composed == 0 && mux->to >= 0) {
    compose_notices(mux);
  }
  want(&readable, mux->from, true);
  want(&writable, mux->to, mux->composed > 0);
  lanes_each(lane, mux) {
    bool has_room = mux->to >= 0 && mux->composed == 0 && lane->in_flight + MUX_CHUNK <= MUX_WINDOW;
    want(lane->sends ? &readable : &writable, lane->fd, lane->sends ? has_room : lane->length > 0);
  }
  if (pselect(FD_SETSIZE, &readable, &writable, NULL, NULL, &none) < 0) {
    return errno == EINTR;
  }
  bool sound = !is_ready(&readable, mux->from) || receive(mux);
  lanes_each(lane, mux) {
    if (is_ready(lane->sends ? &readable : &writable, lane->fd)) {
      (lane->sends ? gather : deliver)(mux, lane);
    }
    if (!lane->sends && lane->ended && lane->length == 0 && lane->fd >= 0) {
      close_lane(mux, lane, false);
    }
  }
  if (mux->composed > 0) {
    transmit(mux);
  }
  return sound;
}

bool mux_is_drained(const struct mux *mux, bool sending) {
  for (const struct lane *lane = mux->lanes; lane < mux->lanes + LANE_COUNT; lane++) {
    if (lane->sends == sending && lane->fd >= 0) {
      return false;
    }
  }
  return !sending || mux->composed == 0;
}
