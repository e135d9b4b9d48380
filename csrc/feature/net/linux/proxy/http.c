#include "feature/net/linux/proxy/http.h"

#include "feature/net/linux/proxy/message.h"
#include "policy/url.h"

/* Host is written afresh, so that the server is asked for the site that was judged. It is told to close, because a next
 * request on this connection could be meant for another host. That holds too if it declines an upgrade. */
static void rewrite(struct message *head, const struct url *url, struct buffer *out) {
  const char *authority = strstr(head->target, "://") + strlen("://");
  buffer_add(out, text_format(out->arena, "%s %s%s HTTP/1.%u\r\nHost: %.*s\r\nConnection: %s", head->method,
                              *url->rest == '/' ? "" : "/", url->rest, head->minor_version,
                              (int)(url->rest - authority), authority, head->upgrade ? "Upgrade, close" : "close"));
  message_drop(head, WORDS("Host", "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization"));
  message_write_headers(head, out);
}

static const char *interpret(struct http_request *request, struct message *head) {
  struct url url = {0};
  request->tunnel = text_equal(head->method, "CONNECT");
  bool valid = request->tunnel ? destination_parse(head->target, &url.to) && url.to.port
                               : url_parse(head->arena, head->target, &url) && !url.login;
  if (!request->tunnel && text_index(WORDS("http", "https"), url.scheme) < 0) {
    return "this is a proxy: send CONNECT, or a request for a whole http:// or https:// URL";
  }
  if (!valid) {
    return "the host must be a name in ASCII or an address in its usual spelling, with a port from 1 to 65535";
  }
  request->to = url.to;
  if (!request->tunnel) {
    request->secure = text_equal(url.scheme, "https");
    rewrite(head, &url, &request->forwarded);
  }
  return NULL;
}

struct http_request http_parse(struct arena *arena, const char *bytes, size_t length) {
  struct http_request request = {.forwarded.arena = arena};
  struct message head = {arena};
  message_begin(&head, true);
  request.length = message_feed(&head, bytes, length);
  request.problem = head.complete ? interpret(&request, &head) : head.problem;
  request.complete = head.complete && !request.problem;
  return request;
}

/* After CONNECT, clients show the status line and drop the body. */
const char *http_refusal(struct arena *arena, const char *status, const char *reason) {
  reason = text_inert(arena, reason, strlen(reason));
  const char *body = text_format(arena, "flemma-sandbox: %s\n", reason);
  return text_format(
      arena, "HTTP/1.1 %s: %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
      status, reason, strlen(body), body);
}
