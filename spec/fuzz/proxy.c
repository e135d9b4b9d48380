/* What a client sends to the proxy, read as SOCKS5 and as HTTP. A request that is complete names a destination that
 * is safe to print, lies within the input, does not depend on what follows it, and may come in pieces. */
#include "fuzz.h"

#include "feature/net/linux/proxy/http.h"
#include "feature/net/linux/proxy/socks.h"

#include <strings.h>

static void check(struct arena *arena, const struct destination *to, const struct destination *again) {
  const char *text = destination_text(arena, to);
  require(to->port && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]")] &&
          text_equal(text, destination_text(arena, again)));
}

/* However a server splits lines, it finds one head, in which only the second line names a host. */
static void check_forwarded(struct arena *arena, const struct buffer *head) {
  require(strlen(buffer_text(head)) == head->length && text_ends_with(buffer_text(head), "\r\n\r\n"));
  struct strings lines = text_split(arena, buffer_text(head), '\n');
  require(text_split(arena, lines.items[0], ' ').count == 3);
  for (size_t i = 0; i + 2 < lines.count; i++) {
    const char *line = lines.items[i];
    size_t name = strcspn(line, ": \t\r");
    require(name > 0 && text_equal(line + strcspn(line, "\r"), "\r"));
    require(i == 0 || (line[name] == ':' && (i == 1) == (strncasecmp(line, "host:", strlen("host:")) == 0)));
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = {.exhausted = fuzz_exhausted, .limit = (size + 1024) * 256};
  struct socks_request socks = socks_parse(bytes, size);
  if (socks.stage == SOCKS_COMPLETE) {
    struct socks_request exact = socks_parse(bytes, socks.length);
    require(socks.length <= size && socks_parse(bytes, socks.length - 1).stage == SOCKS_GREETED);
    check(&arena, &socks.to, &exact.to);
  }
  require(socks_reply_length(bytes, size) >= 2);
  struct http_request http = http_parse(&arena, (const char *)bytes, size);
  if (http.complete) {
    require(http.length <= size && http.tunnel == (http.forwarded.length == 0));
    struct http_request exact = http_parse(&arena, (const char *)bytes, http.length);
    struct http_request begun = http_parse(&arena, (const char *)bytes, size * bytes[size - 1] % http.length);
    require(!begun.complete && !begun.problem);
    check(&arena, &http.to, &exact.to);
    if (!http.tunnel) {
      check_forwarded(&arena, &http.forwarded);
    }
  }
  arena_release(&arena);
  return 0;
}
