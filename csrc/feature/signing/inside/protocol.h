/* The messages of an ssh agent: a length of four bytes, a byte for the type, and the rest. git's stand-in speaks the
 * same to the filter, and the filter to its monitor. */
#pragma once

#include "base/text.h"
#include "os/descriptor.h"

#include <stdint.h>

#define SIGNER_VARIABLE "FLEMMA_SANDBOX_SIGNER"
/* enter stands in for git's signing programs under this name, followed by that of the format. */
#define STAND_IN_PREFIX "flemma-sign-"

enum { LARGEST_OBJECT = 4 << 20, LARGEST_FIELD = 16 << 10, LARGEST_MESSAGE = LARGEST_OBJECT + 4 * LARGEST_FIELD };

enum message_type {
  AGENT_FAILURE = 5,
  AGENT_SUCCESS = 6,
  AGENT_LIST = 11,
  AGENT_KEYS = 12,
  AGENT_SIGN = 13,
  AGENT_EXTENSION = 27,
  /* OpenSSH leaves these for private use. */
  OBJECT_SIGN = 240, /* the OBJECT_ words, each followed by a NUL */
  OBJECT_SIGNED,     /* the signature, a NUL, and what the program wrote to stderr */
  OBJECT_FAILED,     /* why, in words */
  OBJECT_DECLINED,   /* why this is no signature for the user's key to make */
};

/* The key is git's argument. For ssh that is a file, and OBJECT_PUBLIC the public key in it, if the stand-in saw one.
 */
enum { OBJECT_FORMAT, OBJECT_PROGRAM, OBJECT_KEY, OBJECT_PUBLIC, OBJECT_TEXT, OBJECT_WORD_COUNT };

struct format {
  const char *name, *setting, *program;
};

enum { FORMAT_SSH, FORMAT_OPENPGP, FORMAT_X509, FORMAT_COUNT };

static const struct format formats[FORMAT_COUNT] = {{"ssh", "gpg.ssh.program", "ssh-keygen"},
                                                    {"openpgp", "gpg.openpgp.program", "gpg"},
                                                    {"x509", "gpg.x509.program", "gpgsm"}};

static inline const struct format *format_named(const char *name) {
  for (size_t i = 0; name && i < FORMAT_COUNT; i++) {
    if (text_equal(formats[i].name, name)) {
      return &formats[i];
    }
  }
  return NULL;
}

static inline bool format_has_setting(const struct format *format, const char *name) {
  return text_equal(name, format->setting) || (format == &formats[FORMAT_OPENPGP] && text_equal(name, "gpg.program"));
}

struct bytes {
  const char *at;
  size_t size;
};

/* One that has been received has a NUL after its body. Type 0 is none. */
struct message {
  unsigned char type;
  struct bytes body;
};

static inline struct message message_of(unsigned char type, const char *text) {
  return (struct message){type, {text, strlen(text)}};
}

static inline void put_number(struct buffer *out, size_t number) {
  buffer_append(out, (unsigned char[]){number >> 24, number >> 16, number >> 8, number}, 4);
}

static inline uint32_t number_at(const char *bytes) {
  const unsigned char *at = (const unsigned char *)bytes;
  return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static inline bool message_send(struct arena *arena, int fd, struct message message) {
  struct buffer out = {.arena = arena};
  put_number(&out, message.body.size + 1);
  buffer_append(&out, &message.type, 1);
  buffer_append(&out, message.body.at ? message.body.at : "", message.body.size);
  return descriptor_write(fd, out.bytes, out.length);
}

static inline struct message message_receive(struct arena *arena, int fd) {
  char head[4];
  size_t size = descriptor_read_all(fd, head, sizeof head) ? number_at(head) : 0;
  char *bytes = size > 0 && size <= LARGEST_MESSAGE ? arena_alloc(arena, size + 1) : NULL;
  return bytes && descriptor_read_all(fd, bytes, size) ? (struct message){(unsigned char)*bytes, {bytes + 1, size - 1}}
                                                       : (struct message){0, {""}};
}

static inline struct message message_exchange(struct arena *arena, int fd, struct message request) {
  return message_send(arena, fd, request) ? message_receive(arena, fd) : (struct message){0, {""}};
}

/* The type and the first word of data of a public key as OpenSSH writes it, without the comment; or NULL. */
static inline const char *public_key_in(struct arena *arena, const char *text) {
  static const char type[] = "abcdefghijklmnopqrstuvwxyz0123456789-@.";
  static const char data[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
  const char *start = text + strspn(text, " \t\r\n"), *gap = start + strspn(start, type);
  const char *rest = gap + strspn(gap, " \t");
  size_t length = strspn(rest, data);
  return gap > start && rest > gap && text_after(rest, "AAAA") && length < LARGEST_FIELD / 2
             ? text_format(arena, "%.*s %.*s", (int)(gap - start), start, (int)length, rest)
             : NULL;
}
