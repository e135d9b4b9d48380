#include "feature/net/socks.h"

enum { NO_AUTHENTICATION = 0, CONNECT = 1, IPV4 = 1, NAME = 3, IPV6 = 4, HEADER = 4, PORT = 2 };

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
