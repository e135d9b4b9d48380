#include "feature/net/linux/proxy/websocket.h"

enum {
  FINAL = 0x80,
  RESERVED = 0x70,
  OPCODE = 0x0f,
  CONTROL = 0x08,
  MASKED = 0x80,
  TWO_BYTES = 126,
  EIGHT_BYTES = 127
};

static size_t length_bytes(unsigned code) {
  return code == TWO_BYTES ? 2 : code == EIGHT_BYTES ? 8 : 0;
}

static void write_frame(unsigned first, const char *payload, size_t length, struct buffer *out) {
  unsigned code = length < TWO_BYTES ? (unsigned)length : length <= UINT16_MAX ? TWO_BYTES : EIGHT_BYTES;
  unsigned char head[LONGEST_FRAME_HEAD] = {(unsigned char)first, (unsigned char)code};
  size_t count = length_bytes(code);
  for (size_t i = 0; i < count; i++) {
    head[1 + count - i] = (unsigned char)((uint64_t)length >> 8 * i);
  }
  buffer_append(out, head, 2 + count);
  buffer_append(out, payload, length);
}

static bool take_head(struct websocket *self, unsigned char byte) {
  self->head[self->head_length++] = byte;
  if (self->head_length < 2 || self->head_length < 2 + length_bytes(self->head[1])) {
    return true;
  }
  unsigned first = self->head[0], opcode = first & OPCODE;
  self->remaining = self->head_length == 2 ? self->head[1] : 0;
  for (size_t i = 2; i < self->head_length; i++) {
    self->remaining = self->remaining << 8 | self->head[i];
  }
  self->head_length = self->control_length = 0;
  self->in_payload = true;
  if (first & RESERVED || self->head[1] & MASKED) {
    return false;
  }
  if (opcode & CONTROL) {
    return first & FINAL && self->remaining <= LONGEST_CONTROL;
  }
  bool in_order = self->in_message == (opcode == 0);
  self->opcode = opcode ? (unsigned char)opcode : self->opcode;
  self->in_message = !(first & FINAL);
  return in_order;
}

static void take_payload(struct websocket *self, struct scrubber *scrubber, const char *bytes, size_t length,
                         struct buffer *out) {
  self->remaining -= length;
  self->in_payload = self->remaining > 0;
  if (self->head[0] & CONTROL) {
    memcpy(self->control + self->control_length, bytes, length);
    self->control_length += length;
    if (!self->in_payload) {
      scrub(scrubber, self->control, self->control_length);
      write_frame(self->head[0], self->control, self->control_length, out);
    }
    return;
  }
  bool last = !self->in_payload && !self->in_message;
  size_t ready = scrubber_feed(scrubber, bytes, length, last);
  if (ready > 0 || last) {
    write_frame(self->opcode | (last ? FINAL : 0), scrubber->text.bytes, ready, out);
    self->opcode = 0;
  }
}

bool websocket_pass(struct websocket *self, struct scrubber *scrubber, const char *bytes, size_t length,
                    struct buffer *out) {
  for (const char *end = bytes + length; bytes < end;) {
    if (!self->in_payload && !take_head(self, (unsigned char)*bytes++)) {
      return false;
    }
    if (self->in_payload) {
      size_t piece = self->remaining < (uint64_t)(end - bytes) ? (size_t)self->remaining : (size_t)(end - bytes);
      take_payload(self, scrubber, bytes, piece, out);
      bytes += piece;
    }
  }
  return true;
}
