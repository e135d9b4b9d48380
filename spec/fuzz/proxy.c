/* What a client sends to the proxy, read as SOCKS5 and as HTTP. A request that is complete names a destination that
 * is safe to print, lies within the input, and does not depend on what follows it. */
#include "net/broker/http.h"
#include "net/socks.h"

#include <stdint.h>
#include <stdlib.h>

static void exhausted(struct arena *arena) {
  (void)arena;
  abort();
}

static void check(struct arena *arena, const struct destination *to, const struct destination *again) {
  const char *text = destination_text(arena, to);
  if (!to->port || text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]")] ||
      !text_equal(text, destination_text(arena, again))) {
    abort();
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  struct arena arena = {.exhausted = exhausted, .limit = (size + 1024) * 256};
  struct socks_request socks = socks_parse(bytes, size);
  if (socks.stage == SOCKS_COMPLETE) {
    struct socks_request exact = socks_parse(bytes, socks.length);
    if (socks.length > size || socks_parse(bytes, socks.length - 1).stage != SOCKS_GREETED) {
      abort();
    }
    check(&arena, &socks.to, &exact.to);
  }
  struct http_request http = http_parse(&arena, (const char *)bytes, size);
  if (http.complete) {
    if (http.length > size || http.tunnel != (http.forwarded.length == 0)) {
      abort();
    }
    struct http_request exact = http_parse(&arena, (const char *)bytes, http.length);
    check(&arena, &http.to, &exact.to);
  }
  arena_release(&arena);
  return 0;
}
