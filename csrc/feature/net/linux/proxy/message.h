/* One HTTP/1 message, read as it comes. Only this file knows the parser. */
#pragma once

#include "base/text.h"

#include <llhttp.h>

enum { LONGEST_HEAD = 32768, LONGEST_RESPONSE_HEAD = 256 * 1024 };

struct header {
  const char *name; /* NULL once it has been dropped */
  const char *value;
};

struct message {
  struct arena *arena;
  /* Each may be NULL. With no `on_head`, reading ends after the head. False from one ends it too. */
  bool (*on_head)(void *owner, struct message *message);
  bool (*on_body)(void *owner, const char *bytes, size_t length);
  void *owner;

  const char *method, *target; /* of a request */
  int status;                  /* of a response, whose reason is the target */
  unsigned minor_version;
  LIST(struct header) headers;
  bool chunked, upgrade, keeps_alive;
  bool has_body; /* of a request */
  bool bodiless; /* for on_head to set */
  bool has_head, complete;
  const char *problem; /* why it is refused, or NULL */

  llhttp_t parser;
  struct buffer line, name, value;
  size_t head_length;
  bool past_first_line;
};

/* After the arena and the callbacks have been set. It must not move afterwards. */
void message_begin(struct message *self, bool is_request);
/* Returns how many of the bytes belong to it. */
size_t message_feed(struct message *self, const char *bytes, size_t length);
/* The sender has closed, which is how some bodies end. */
void message_finish(struct message *self);

/* The first header of that name, or NULL. */
const char *message_get(const struct message *self, const char *name);
/* Many servers take _ in a name for -, and so does this. */
void message_drop(struct message *self, const char *const *names);
/* In place of any that it has. */
void message_set(struct message *self, const char *name, const char *value);
/* Each header and the empty line, after a first line that lacks its end. */
void message_write_headers(const struct message *self, struct buffer *out);
/* A piece of its body, and the end, in the framing that it came in. Trailers are not passed on. */
void message_write_body(const struct message *self, const char *bytes, size_t length, struct buffer *out);
void message_write_end(const struct message *self, struct buffer *out);
