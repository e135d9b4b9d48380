#include "feature/history/kept.h"

const char *gap_reason(enum gap gap) {
  static const char *const reasons[GAP_COUNT] = {
      [GAP_NONE] = "not seen until then",
      [GAP_EXCLUDED] = "in policy.history.exclude",
      [GAP_HIDDEN] = "hidden",
      [GAP_LARGE] = "too large for policy.history.size",
      [GAP_UNREADABLE] = "unreadable",
      [GAP_CROWDED] = "too many files, or too deep",
  };
  return reasons[gap];
}

struct cursor cursor_over(const void *bytes, size_t length) {
  return (struct cursor){bytes, (const unsigned char *)bytes + length};
}

/* Seven bits to a byte, the lowest first. The top bit says that more follow. */
void number_write(struct buffer *out, uint64_t number) {
  unsigned char bytes[LONGEST_NUMBER];
  size_t length = 0;
  do {
    bytes[length++] = (unsigned char)((number & 127) | (number > 127 ? 128 : 0));
  } while (number >>= 7);
  buffer_append(out, bytes, length);
}

uint64_t number_read(struct cursor *in) {
  uint64_t number = 0;
  for (unsigned shift = 0; !in->bad && shift < 64 && in->at < in->end; shift += 7) {
    number |= (uint64_t)(*in->at & 127) << shift;
    if (*in->at++ < 128) {
      return number;
    }
  }
  in->bad = true;
  return 0;
}

void string_write(struct buffer *out, const char *text) {
  buffer_append(out, text, strlen(text) + 1);
}

const char *string_read(struct cursor *in) {
  const unsigned char *start = in->at, *end = in->bad ? NULL : memchr(start, '\0', (size_t)(in->end - start));
  in->bad = !end;
  in->at = end ? end + 1 : start;
  return end ? (const char *)start : "";
}

void kept_write(struct buffer *out, const struct kept *kept) {
  number_write(out, kept->form);
  if (kept->form != FORM_ABSENT) {
    number_write(out, (uint64_t)kept->mode << 4 | (uint64_t)kept->gap << 1 | kept->by_command);
    number_write(out, kept->size);
    number_write(out, kept->content);
    number_write(out, kept->stamp);
  }
}

struct kept kept_read(struct cursor *in) {
  struct kept kept = {.form = (uint8_t)number_read(in)};
  if (kept.form != FORM_ABSENT) {
    uint64_t bits = number_read(in);
    kept.mode = bits >> 4 & 03777;
    kept.gap = bits >> 1 & 7;
    kept.by_command = bits & 1;
    kept.size = number_read(in);
    kept.content = number_read(in);
    kept.stamp = number_read(in);
    in->bad |= kept.gap >= GAP_COUNT || !(kept_is_file(&kept) || kept_is_directory(&kept) || kept.form == FORM_UNKNOWN);
  }
  return in->bad ? KEPT_ABSENT : kept;
}
