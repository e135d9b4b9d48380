#include "feature/net/linux/proxy/http.h"

#include <llhttp.h>
#include <strings.h>

enum { STOP_AFTER_HEAD = 2 };

/* Host is written afresh, so that the server is asked for the site that was judged. */
static const char *const own_headers[] = {"host", "connection", "keep-alive", "proxy-connection",
                                          "proxy-authorization"};

struct reading {
  struct buffer url, headers;
  bool dropping, upgrade;
};

static int on_url(llhttp_t *parser, const char *at, size_t length) {
  buffer_append(&((struct reading *)parser->data)->url, at, length);
  return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t length) {
  struct reading *self = parser->data;
  if (length == 0) { /* version 8 lets it pass */
    llhttp_set_error_reason(parser, "a header has no name");
    return HPE_USER;
  }
  self->dropping = false;
  for (size_t i = 0; i < COUNT_OF(own_headers); i++) {
    self->dropping |= strlen(own_headers[i]) == length && strncasecmp(own_headers[i], at, length) == 0;
  }
  if (!self->dropping) {
    buffer_add(&self->headers, "\r\n");
    buffer_append(&self->headers, at, length);
    buffer_add(&self->headers, ": ");
  }
  return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t length) {
  struct reading *self = parser->data;
  buffer_append(&self->headers, at, self->dropping ? 0 : length);
  return 0;
}

static int on_head(llhttp_t *parser) {
  ((struct reading *)parser->data)->upgrade = parser->upgrade;
  return STOP_AFTER_HEAD;
}

/* The server is told to close, because a next request on this connection could be meant for another host.
 * That holds too if it declines an upgrade. */
static void rewrite(struct http_request *request, const llhttp_t *parser, const struct reading *reading,
                    const char *authority, const char *path) {
  struct buffer *out = &request->forwarded;
  buffer_add(out, text_format(out->arena, "%s %s%s HTTP/%u.%u\r\nHost: %s\r\nConnection: %s",
                              llhttp_method_name((llhttp_method_t)parser->method), *path == '/' ? "" : "/", path,
                              parser->http_major, parser->http_minor, authority,
                              reading->upgrade ? "Upgrade, close" : "close"));
  buffer_append(out, buffer_text(&reading->headers), reading->headers.length);
  buffer_add(out, "\r\n\r\n");
}

static const char *interpret(struct http_request *request, const llhttp_t *parser, const struct reading *reading) {
  static const char scheme[] = "http://";
  const char *url = buffer_text(&reading->url);
  request->tunnel = parser->method == HTTP_CONNECT;
  if (!request->tunnel && strncasecmp(url, scheme, strlen(scheme)) != 0) {
    return strncasecmp(url, "https://", strlen("https://")) == 0
               ? "the sandbox's proxy does not speak TLS for a client: send CONNECT for an https:// URL"
               : "this is a proxy: send CONNECT, or a request for a whole http:// URL";
  }
  url += request->tunnel ? 0 : strlen(scheme);
  const char *authority = request->tunnel ? url : text_slice(reading->url.arena, url, strcspn(url, "/?#"));
  if (!destination_parse(authority, &request->to) || (request->tunnel && !request->to.port)) {
    return "the host must be a name in ASCII or an address in its usual spelling, with a port from 1 to 65535";
  }
  if (!request->tunnel) {
    request->to.port = request->to.port ? request->to.port : HTTP_PORT;
    rewrite(request, parser, reading, authority, url + strlen(authority));
  }
  return NULL;
}

/* curl leaves the bytes beyond ASCII in a URL as they are, and llhttp would refuse them. */
static struct buffer with_url_escaped(struct arena *arena, const char *bytes, size_t length) {
  static const char digits[] = "0123456789ABCDEF";
  struct buffer escaped = {.arena = arena};
  size_t copied = 0;
  for (size_t at = 0; at < length && bytes[at] != '\n'; at++) {
    unsigned char byte = (unsigned char)bytes[at];
    if (byte > 0x7f) {
      buffer_append(&escaped, bytes + copied, at - copied);
      buffer_append(&escaped, (char[]){'%', digits[byte >> 4], digits[byte & 0xf]}, 3);
      copied = at + 1;
    }
  }
  buffer_append(&escaped, bytes + copied, length - copied);
  return escaped;
}

struct http_request http_parse(struct arena *arena, const char *bytes, size_t length) {
  static const llhttp_settings_t settings = {
      .on_url = on_url, .on_header_field = on_name, .on_header_value = on_value, .on_headers_complete = on_head};
  struct reading reading = {.url.arena = arena, .headers.arena = arena};
  struct http_request request = {.forwarded.arena = arena};
  if (length == 0) {
    return request;
  }
  struct buffer input = with_url_escaped(arena, bytes, length);
  llhttp_t parser;
  llhttp_init(&parser, HTTP_REQUEST, &settings);
  parser.data = &reading;
  llhttp_errno_t outcome = llhttp_execute(&parser, input.bytes, input.length);
  if (outcome == HPE_PAUSED_UPGRADE) { /* how STOP_AFTER_HEAD comes back */
    request.length = length - (size_t)(input.bytes + input.length - llhttp_get_error_pos(&parser));
    request.problem = interpret(&request, &parser, &reading);
    request.complete = !request.problem;
  } else if (outcome != HPE_OK) {
    request.problem = llhttp_get_error_reason(&parser);
  } else if (length >= LONGEST_HEAD) {
    request.problem = "the request's head is longer than 32 KB";
  }
  return request;
}
