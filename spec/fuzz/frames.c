/* What a container sends to the mux's outer end, in pieces of any size. No lane ever holds more than its window. */
#include "feature/image/inside/mux.c" /* NOLINT(bugprone-suspicious-include): it belongs to enter, which is never sanitized */
#include "fuzz.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static struct mux mux;
  int fds[LANE_COUNT];
  for (enum lane_id id = 0; id < LANE_COUNT; id++) {
    fds[id] = open("/dev/null", O_RDWR | O_CLOEXEC);
    memset(&mux.lanes[id], 0, offsetof(struct lane, queue));
    mux.lanes[id].start = MUX_WINDOW - 7;
    mux.lanes[id].length = id == LANE_ERRORS ? MUX_WINDOW - 100 : 0;
    mux.lanes[id].in_flight = 100;
  }
  mux.received = 0;
  mux_begin(&mux, true, -1, -1, fds);
  size_t piece = size > 0 ? bytes[0] + 1U : 1;
  bool sound = true;
  for (size_t at = 1; sound && at < size; at += piece) {
    size_t count = size - at < piece ? size - at : piece;
    require(mux.received + count <= sizeof mux.incoming);
    memcpy(mux.incoming + mux.received, bytes + at, count);
    mux.received += count;
    sound = mux_take_frames(&mux);
  }
  lanes_each(lane, &mux) {
    require(lane->length <= MUX_WINDOW && lane->in_flight <= 100 && (!lane->sends || lane->length == 0));
    descriptor_close(&lane->fd);
  }
  return 0;
}
