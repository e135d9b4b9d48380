#include "feature/net/linux/proxy/socks.h"

enum { NO_AUTHENTICATION = 0, CONNECT = 1, IPV4 = SOCKS_IPV4, NAME = 3, IPV6 = 4, HEADER = 4, PORT = 2 };

static struct socks_request refused(enum socks_reply reply) {
  return (struct socks_request){.stage = SOCKS_REFUSED, .refusal = reply};
}

static struct socks_request parse_request(const unsigned char *bytes, size_t length) {
  struct socks_request request = {.stage = SOCKS_GREETED};
  if (length <= HEADER) {
    return request;
  }
  unsigned type = bytes[3];
  if (bytes[0] != SOCKS_VERSION || bytes[1] != CONNECT) {
    return refused(bytes[0] != SOCKS_VERSION ? SOCKS_FAILURE : SOCKS_BAD_COMMAND);
  }
  if (type != IPV4 && type != NAME && type != IPV6) {
    return refused(SOCKS_BAD_ADDRESS);
  }
  size_t start = HEADER + (type == NAME), size = type == NAME ? bytes[HEADER] : type == IPV4 ? 4 : 16;
  if (length < start + size + PORT) {
    return request;
  }
  request.to.port = (unsigned)bytes[start + size] << 8 | bytes[start + size + 1];
  if (type != NAME) {
    request.to.address = address_from_bytes(bytes + start, size);
  }
  if (!request.to.port || (type == NAME && !destination_set_host(&request.to, (const char *)bytes + start, size))) {
    return refused(SOCKS_BAD_ADDRESS);
  }
  request.stage = SOCKS_COMPLETE;
  request.length = start + size + PORT;
  return request;
}

struct socks_request socks_parse(const unsigned char *bytes, size_t length) {
  size_t greeting = length < 2 ? 2 : 2 + (size_t)bytes[1];
  if (length < greeting) {
    return (struct socks_request){.stage = SOCKS_GREETING};
  }
  if (bytes[0] != SOCKS_VERSION || !memchr(bytes + 2, NO_AUTHENTICATION, bytes[1])) {
    return (struct socks_request){.stage = SOCKS_UNACCEPTABLE};
  }
  struct socks_request request = parse_request(bytes + greeting, length - greeting);
  request.length += greeting;
  return request;
}

struct buffer socks_write_greeting(struct arena *arena, bool has_login) {
  struct buffer out = {.arena = arena};
  buffer_append(&out, (unsigned char[]){SOCKS_VERSION, 1 + has_login, NO_AUTHENTICATION, SOCKS_PASSWORD},
                3 + has_login);
  return out;
}

static void write_counted(struct buffer *out, const char *text) {
  buffer_append(out, &(unsigned char){(unsigned char)strlen(text)}, 1);
  buffer_add(out, text);
}

struct buffer socks_write_login(struct arena *arena, const char *user, const char *password) {
  struct buffer out = {.arena = arena};
  buffer_add(&out, "\x01");
  write_counted(&out, user);
  write_counted(&out, password);
  return out;
}

struct buffer socks_write_request(struct arena *arena, const struct destination *to) {
  struct buffer out = {.arena = arena};
  unsigned char type = *to->name ? NAME : to->address.bits == 32 ? IPV4 : IPV6;
  buffer_append(&out, (unsigned char[]){SOCKS_VERSION, CONNECT, 0, type}, HEADER);
  *to->name ? write_counted(&out, to->name) : buffer_append(&out, to->address.bytes, (size_t)to->address.bits / 8);
  buffer_append(&out, (unsigned char[]){(unsigned char)(to->port >> 8), (unsigned char)to->port}, PORT);
  return out;
}

/* Some servers close after the first two bytes of a refusal. */
size_t socks_reply_length(const unsigned char *bytes, size_t length) {
  if (length >= 2 && bytes[1] != SOCKS_GRANTED) {
    return 2;
  }
  return length <= HEADER ? HEADER + 1
                          : HEADER +
                                (bytes[3] == NAME   ? 1 + (size_t)bytes[HEADER]
                                 : bytes[3] == IPV6 ? 16
                                                    : 4) +
                                PORT;
}
