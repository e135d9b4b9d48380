/* Windows' tools save NuGet's and Maven's settings as UTF-16. */
#include "redact/formats.h"

#include <iconv.h>
#include <stdint.h>

const char *xml_from_utf16(struct arena *arena, const char *bytes, size_t length) {
  if (length < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0)) {
    return NULL;
  }
  size_t room = length * 2;
  char *plain = arena_alloc(arena, room + 1), *out = plain, *in = (char *)bytes;
  iconv_t decoder = iconv_open("UTF-8", "UTF-16");
  if ((intptr_t)decoder == -1) {
    return NULL;
  }
  bool valid = iconv(decoder, &in, &length, &out, &room) == 0 && plain + strlen(plain) == out;
  (void)iconv_close(decoder);
  const char *end = text_after(plain, "<?xml") ? strstr(plain, "?>") : NULL;
  return !valid ? NULL : end ? end + strlen("?>") : plain; /* the declaration names the old encoding */
}
