/* Windows' tools save NuGet's and Maven's settings as UTF-16. */
#include "redact/formats.h"

static void add_utf8(struct buffer *text, unsigned code) {
  int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  buffer_append(text, &(char){(char)(rest ? 0xff80U >> rest | code >> 6 * rest : code)}, 1);
  while (rest-- > 0) {
    buffer_append(text, &(char){(char)(0x80 | (code >> 6 * rest & 0x3f))}, 1);
  }
}

const char *xml_from_utf16(struct arena *arena, const char *bytes, size_t length) {
  const unsigned char *at = (const unsigned char *)bytes;
  struct buffer text = {.arena = arena};
  if (length < 2 || length % 2 || (memcmp(at, "\xff\xfe", 2) != 0 && memcmp(at, "\xfe\xff", 2) != 0)) {
    return NULL;
  }
  size_t high = *at == 0xff;
  for (unsigned i = 2, pending = 0; i < length; i += 2) {
    unsigned unit = (unsigned)at[i + high] << 8 | at[i + !high];
    if (unit == 0 || (unit >> 10 == 0x37) != (pending != 0)) {
      return NULL;
    }
    if (unit >> 10 != 0x36) {
      add_utf8(&text, pending ? 0x10000 + ((pending & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
    }
    pending = unit >> 10 == 0x36 ? unit : 0;
  }
  const char *plain = buffer_text(&text), *end = text_after(plain, "<?xml") ? strstr(plain, "?>") : NULL;
  return end ? end + strlen("?>") : plain; /* the declaration names the old encoding */
}
