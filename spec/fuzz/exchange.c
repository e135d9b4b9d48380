/* A decrypted connection. The input is cut at each 0xff 0xfe, and its pieces come from the client and the server in
 * turn. In the client's, 0x01 stands for the placeholder and 0x02 for a sealed token; in the server's, 0x03 and 0x04
 * stand for the halves of the key. The key never reaches the client, and reaches the server only in its header. */
#include "fuzz.h"

#include "config/json_read.h"
#include "feature/net/linux/proxy/exchange.h"
#include "feature/net/linux/proxy/seal.h"

#include <strings.h>

#define FIRST_HALF "k3y-0f-the-"
#define SECOND_HALF "fuzzer-7Qz9"
#define SEALING_KEY "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char key[] = FIRST_HALF SECOND_HALF;
static const char terms[] = "[{\"name\":\"KEY\",\"placeholder\":\"stand-in\",\"value\":\"" FIRST_HALF SECOND_HALF "\","
                            "\"entry\":{\"hosts\":\"a.test\",\"deny\":[\"DELETE\",\"/admin/*\"]}},"
                            "{\"name\":\"login\",\"sealing_key\":\"" SEALING_KEY
                            "\",\"entry\":{\"hosts\":\"a.test\",\"token_urls\":\"a.test/token\"}}]";

static struct buffer expand(struct arena *arena, const uint8_t *bytes, size_t size, const char *const *meanings) {
  struct buffer text = {.arena = arena};
  for (size_t i = 0; i < size; i++) {
    const char *meaning = bytes[i] >= 1 && bytes[i] <= 4 ? meanings[bytes[i] - 1] : NULL;
    meaning ? buffer_add(&text, meaning) : buffer_append(&text, bytes + i, 1);
  }
  return text;
}

static const char *find_key(const struct buffer *text, const char *from) {
  return memmem(from, text->length - (size_t)(from - buffer_text(text)), key, strlen(key));
}

static void check_sent(const struct buffer *sent) {
  for (const char *at = buffer_text(sent); (at = find_key(sent, at)); at++) {
    const char *line = memrchr(sent->bytes, '\n', (size_t)(at - sent->bytes));
    require(line && strncasecmp(line + 1, "Authorization: ", strlen("Authorization: ")) == 0);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static struct arena lasting = {.exhausted = fuzz_exhausted};
  static struct supplies supplies;
  static const char *sealed;
  const struct value *list = NULL;
  require(sealed ||
          ((sealed = token_seal(&lasting, SEALING_KEY, "t0ken-of-the-login")) &&
           json_read(&lasting, terms, &list, NULL, &(struct failure){0}) && supplies_read(&lasting, list, &supplies)));
  if (memmem(bytes, size, "k3y", 3)) { /* the fuzzer has learnt it from a comparison */
    return 0;
  }
  struct arena arena = fuzz_arena(size);
  struct exchange exchange = {&arena, {"a.test", .port = HTTPS_PORT}, supplies};
  exchange_begin(&exchange);
  bool from_client = true;
  for (const uint8_t *at = bytes, *end = bytes + size, *cut; at < end; at = cut + 2, from_client = !from_client) {
    cut = memmem(at, (size_t)(end - at), "\xff\xfe", 2);
    struct buffer piece =
        expand(&arena, at, (size_t)((cut ? cut : end) - at),
               from_client ? WORDS("stand-in", sealed, NULL, NULL) : WORDS(NULL, NULL, FIRST_HALF, SECOND_HALF));
    (from_client ? exchange_from_client : exchange_from_server)(&exchange, buffer_text(&piece), piece.length);
    if (!cut) {
      break;
    }
  }
  exchange_server_closed(&exchange, size % 2);
  require(!find_key(&exchange.to_client, buffer_text(&exchange.to_client)));
  check_sent(&exchange.to_server);
  exchange_release(&exchange);
  arena_release(&arena);
  return 0;
}
