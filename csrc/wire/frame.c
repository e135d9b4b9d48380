#include "wire/frame.h"

#include "os/descriptor.h"

void frame_append(struct buffer *out, struct frame frame, const struct strings *words) {
  static const struct strings none;
  words = words ? words : &none;
  list_each(word, words) {
    frame.size += (uint32_t)strlen(*word) + 1;
  }
  buffer_append(out, &frame, sizeof frame);
  list_each(word, words) {
    buffer_append(out, *word, strlen(*word) + 1);
  }
}

struct strings frame_words(struct arena *arena, const char *bytes, size_t size) {
  struct strings words = {0};
  for (size_t at = 0; at < size; at += strlen(bytes + at) + 1) {
    list_push(arena, &words, bytes + at);
  }
  return words;
}

bool frame_send(int socket, struct frame frame, const int *fds, size_t count) {
  return socket_send(socket, &frame, sizeof frame, fds, count);
}

bool frame_send_words(struct arena *arena, int socket, struct frame frame, const struct strings *words, const int *fds,
                      size_t count) {
  struct buffer out = {.arena = arena};
  frame_append(&out, frame, words);
  return socket_send(socket, out.bytes, sizeof frame, fds, count) &&
         descriptor_write(socket, out.bytes + sizeof frame, out.length - sizeof frame);
}

bool frame_receive(int socket, struct frame *frame, int *fds, size_t count) {
  return socket_receive(socket, frame, sizeof *frame, fds, count) == sizeof *frame;
}

const char *frame_receive_rest(struct arena *arena, int socket, const struct frame *frame) {
  char *bytes = arena_alloc(arena, (size_t)frame->size + 1);
  return descriptor_read_all(socket, bytes, frame->size) ? bytes : NULL;
}
