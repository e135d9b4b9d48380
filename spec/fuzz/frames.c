/* What a container sends to the relay's outer end, in pieces of any size. No lane ever holds more than its window. */
#include "feature/image/inside/mux.c" /* NOLINT(bugprone-suspicious-include): it belongs to enter, which is never sanitized */
#include "fuzz.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static struct relay relay;
  int fds[LANE_COUNT];
  for (enum lane_id id = 0; id < LANE_COUNT; id++) {
    fds[id] = open("/dev/null", O_RDWR | O_CLOEXEC);
    memset(&relay.lanes[id], 0, offsetof(struct lane, queue));
    relay.lanes[id].start = RELAY_WINDOW - 7;
    relay.lanes[id].length = id == LANE_ERRORS ? RELAY_WINDOW - 100 : 0;
    relay.lanes[id].in_flight = 100;
  }
  relay.received = 0;
  relay_begin(&relay, true, -1, -1, fds);
  size_t piece = size > 0 ? bytes[0] + 1U : 1;
  bool sound = true;
  for (size_t at = 1; sound && at < size; at += piece) {
    size_t count = size - at < piece ? size - at : piece;
    require(relay.received + count <= sizeof relay.incoming);
    memcpy(relay.incoming + relay.received, bytes + at, count);
    relay.received += count;
    sound = relay_take_frames(&relay);
  }
  lanes_each(lane, &relay) {
    require(lane->length <= RELAY_WINDOW && lane->in_flight <= 100 && (!lane->sends || lane->length == 0));
    descriptor_close(&lane->fd);
  }
  return 0;
}
