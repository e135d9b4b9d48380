/* A server's WebSocket frames (RFC 6455). Messages are scrubbed whole, so their fragments are cut anew. */
#pragma once

#include "feature/net/linux/proxy/scrub.h"

#include <stdint.h>

enum { LONGEST_FRAME_HEAD = 10, LONGEST_CONTROL = 125 };

struct websocket {
  unsigned char head[LONGEST_FRAME_HEAD];
  char control[LONGEST_CONTROL];
  size_t head_length, control_length;
  uint64_t remaining;   /* of the frame's payload */
  unsigned char opcode; /* for the next fragment that we send */
  bool in_payload, in_message;
};

/* False for what a server must not send without an extension. */
bool websocket_pass(struct websocket *self, struct scrubber *scrubber, const char *bytes, size_t length,
                    struct buffer *out);
