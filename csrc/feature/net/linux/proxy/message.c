#include "feature/net/linux/proxy/message.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

enum { NO_BODY = 1, STOP_AFTER_HEAD = 2 };

static int refuse(struct message *self, const char *problem) {
  self->problem = problem;
  return -1;
}

static int on_line(llhttp_t *parser, const char *at, size_t length) {
  buffer_append(&((struct message *)parser->data)->line, at, length);
  return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t length) {
  struct message *self = parser->data;
  buffer_append(&self->name, at, self->has_head ? 0 : length);
  return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length) {
  struct message *self = parser->data;
  buffer_append(&self->value, at, self->has_head ? 0 : length);
  return 0;
}

static int on_header(llhttp_t *parser) {
  struct message *self = parser->data;
  if (self->has_head) {
    return 0;
  }
  if (self->name.length == 0) { /* version 8 lets it pass */
    return refuse(self, "a header has no name");
  }
  list_push(self->arena, &self->headers,
            (struct header){text_copy(self->arena, self->name.bytes),
                            text_trimmed(self->arena, self->value.length ? self->value.bytes : "")});
  self->name.length = self->value.length = 0;
  return 0;
}

/* Both ends have to find the same end of the body, so anything but the one plain spelling is refused. */
static bool has_plain_framing(const struct message *self) {
  size_t count = 0;
  list_each(header, &self->headers) {
    if (strcasecmp(header->name, "Transfer-Encoding") == 0 &&
        (++count > 1 || strcasecmp(header->value, "chunked") != 0 || self->minor_version == 0)) {
      return false;
    }
  }
  return (count == 1) == self->chunked;
}

static int on_head(llhttp_t *parser) {
  struct message *self = parser->data;
  self->has_head = true;
  self->method = parser->type == HTTP_REQUEST ? llhttp_method_name((llhttp_method_t)parser->method) : NULL;
  self->target = buffer_text(&self->line);
  self->status = parser->status_code;
  self->minor_version = parser->http_minor;
  self->chunked = parser->flags & F_CHUNKED;
  self->upgrade = parser->upgrade;
  self->keeps_alive = llhttp_should_keep_alive(parser);
  self->has_body = self->chunked || parser->content_length > 0;
  if (parser->http_major != 1) {
    return refuse(self, "only HTTP/1 is spoken here");
  }
  if (!self->on_head) {
    return STOP_AFTER_HEAD;
  }
  if (!has_plain_framing(self)) {
    return refuse(self, "Transfer-Encoding can only be chunked");
  }
  return !self->on_head(self->owner, self) ? -1 : self->bodiless ? NO_BODY : 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t length) {
  struct message *self = parser->data;
  return length == 0 || self->on_body(self->owner, at, length) ? 0 : -1;
}

static int on_end(llhttp_t *parser) {
  ((struct message *)parser->data)->complete = true;
  return HPE_PAUSED;
}

void message_begin(struct message *self, bool is_request) {
  static const llhttp_settings_t settings = {.on_url = on_line,
                                             .on_status = on_line,
                                             .on_header_field = on_name,
                                             .on_header_value = on_value,
                                             .on_header_value_complete = on_header,
                                             .on_headers_complete = on_head,
                                             .on_body = on_body,
                                             .on_message_complete = on_end};
  self->line.arena = self->name.arena = self->value.arena = self->arena;
  self->past_first_line = !is_request;
  llhttp_init(&self->parser, is_request ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
  self->parser.data = self;
}

static size_t execute(struct message *self, const char *bytes, size_t length) {
  llhttp_errno_t outcome = llhttp_execute(&self->parser, bytes, length);
  if (outcome != HPE_OK && !self->complete && !self->problem) {
    self->problem = llhttp_get_error_reason(&self->parser);
  }
  return self->complete ? (size_t)(llhttp_get_error_pos(&self->parser) - bytes) : length;
}

/* curl leaves the bytes beyond ASCII in a URL as they are, and llhttp would refuse them. */
static size_t feed_first_line(struct message *self, const char *bytes, size_t length) {
  size_t plain = 0;
  while (plain < length && (unsigned char)bytes[plain] < 0x80 && !self->past_first_line) {
    self->past_first_line = bytes[plain++] == '\n';
  }
  if (plain > 0) {
    return execute(self, bytes, plain);
  }
  char escape[sizeof "%FF"];
  (void)snprintf(escape, sizeof escape, "%%%02X", (unsigned char)*bytes);
  (void)execute(self, escape, strlen(escape));
  return 1;
}

size_t message_feed(struct message *self, const char *bytes, size_t length) {
  size_t used = 0, longest = self->parser.type == HTTP_REQUEST ? LONGEST_HEAD : LONGEST_RESPONSE_HEAD;
  while (used < length && !self->complete && !self->problem) {
    size_t room = longest - self->head_length, piece = self->has_head || length - used < room ? length - used : room;
    size_t taken = (self->past_first_line ? execute : feed_first_line)(self, bytes + used, piece);
    used += taken;
    self->head_length += self->has_head ? 0 : taken;
    if (self->head_length == longest && !self->problem) {
      self->problem = text_format(self->arena, "the head is longer than %zu KB", longest / 1024);
    }
  }
  return used;
}

void message_finish(struct message *self) {
  if (self->has_head && !self->complete && !self->problem) {
    (void)llhttp_finish(&self->parser); /* on_end tells */
  }
}

const char *message_get(const struct message *self, const char *name) {
  list_each(header, &self->headers) {
    if (header->name && strcasecmp(header->name, name) == 0) {
      return header->value;
    }
  }
  return NULL;
}

static int folded(char letter) {
  return letter == '_' ? '-' : tolower((unsigned char)letter);
}

static bool is_same_name(const char *one, const char *other) {
  while (*one && folded(*one) == folded(*other)) {
    one++, other++;
  }
  return !*one && !*other;
}

void message_drop(struct message *self, const char *const *names) {
  list_each(header, &self->headers) {
    words_each(name, names) {
      header->name = header->name && !is_same_name(header->name, *name) ? header->name : NULL;
    }
  }
}

void message_set(struct message *self, const char *name, const char *value) {
  message_drop(self, WORDS(name));
  list_push(self->arena, &self->headers, (struct header){name, value});
}

void message_write_headers(const struct message *self, struct buffer *out) {
  list_each(header, &self->headers) {
    words_each(part, header->name ? WORDS("\r\n", header->name, ": ", header->value) : NULL) {
      buffer_add(out, *part);
    }
  }
  buffer_add(out, "\r\n\r\n");
}

void message_write_body(const struct message *self, const char *bytes, size_t length, struct buffer *out) {
  char size[24];
  if (length > 0) {
    (void)snprintf(size, sizeof size, "%zx\r\n", length);
    buffer_add(out, self->chunked ? size : "");
    buffer_append(out, bytes, length);
    buffer_add(out, self->chunked ? "\r\n" : "");
  }
}

void message_write_end(const struct message *self, struct buffer *out) {
  buffer_add(out, self->chunked && !self->bodiless ? "0\r\n\r\n" : "");
}
