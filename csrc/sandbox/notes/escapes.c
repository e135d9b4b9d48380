#include "sandbox/notes/escapes.h"

#include <stdlib.h>

enum { DELETE = 0x7f, FIRST_SURROGATE_BYTE = 0xdc80, LAST_SURROGATE_BYTE = 0xdcff, LAST_CHARACTER = 0x10ffff };

static void add_byte(struct buffer *out, unsigned long byte) {
  buffer_append(out, &(unsigned char){(unsigned char)byte}, 1);
}

static void add_character(struct buffer *out, unsigned long code) {
  if (code <= DELETE || (code >= FIRST_SURROGATE_BYTE && code <= LAST_SURROGATE_BYTE)) { /* Python's undecoded byte */
    add_byte(out, code);
    return;
  }
  unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  add_byte(out, (0xff80U >> more) | (code >> (6 * more)));
  while (more-- > 0) {
    add_byte(out, 0x80 | ((code >> (6 * more)) & 0x3f));
  }
}

/* No program spells a printable ASCII character by number, and one that was read so could be a slash or a dot. */
static const char *read_number(struct buffer *out, const char *at, size_t digits, int base, bool is_byte) {
  char number[sizeof "0010ffff"] = "";
  if (digits >= sizeof number || strspn(at, base == 8 ? "01234567" : "0123456789abcdefABCDEF") < digits) {
    return NULL;
  }
  memcpy(number, at, digits);
  unsigned long code = strtoul(number, NULL, base);
  if (code == 0 || (code >= ' ' && code < DELETE) || code > (is_byte ? 0xff : LAST_CHARACTER)) {
    return NULL;
  }
  (is_byte ? add_byte : add_character)(out, code);
  return at + digits;
}

/* What follows zsh's \M-, which sets the top bit. */
static const char *read_meta(struct buffer *out, const char *at) {
  bool control = at[0] == '^' && at[1] >= '?' && at[1] <= '_', named = at[0] == '\\' && (at[1] == 't' || at[1] == 'n');
  add_byte(out, 0x80 | (unsigned char)(control ? at[1] ^ '@' : !named ? at[0] : at[1] == 't' ? '\t' : '\n'));
  return *at ? at + 1 + (control || named) : NULL;
}

/* `at` follows the backslash. Returns the end of the escape, or NULL. */
static const char *read_escape(struct buffer *out, const char *at, bool bytes) {
  static const char names[] = "abeEfnrtv\\'\":`’”»", meanings[] = "\a\b\033\033\f\n\r\t\v\\'\":`’”»";
  const char *name = *at ? strchr(names, *at) : NULL;
  if (name) {
    buffer_append(out, &meanings[name - names], 1);
    return at + 1;
  }
  if (text_after(at, "u{")) {
    const char *end = read_number(out, at + 2, strcspn(at + 2, "}"), 16, false);
    return end && *end ? end + 1 : NULL;
  }
  return *at == 'x'             ? read_number(out, at + 1, 2, 16, bytes)
         : *at == 'u'           ? read_number(out, at + 1, 4, 16, false)
         : *at == 'U'           ? read_number(out, at + 1, 8, 16, false)
         : text_after(at, "M-") ? read_meta(out, at + 2)
                                : read_number(out, at, 3, 8, true);
}

static const char *read_all(struct arena *arena, const char *text, bool bytes) {
  struct buffer out = {.arena = arena};
  while (text && *text) {
    size_t plain = strcspn(text, "\\");
    buffer_append(&out, text, plain);
    text = text[plain] ? read_escape(&out, text + plain + 1, bytes) : text + plain;
  }
  return text ? buffer_text(&out) : NULL;
}

const char *escapes_read(struct arena *arena, const char *text, bool bytes) {
  const char *read = read_all(arena, text, true);
  return !read ? text : bytes || text_is_utf8(read) ? read : read_all(arena, text, false);
}

const char *escapes_read_word(struct arena *arena, const char *text, const char **word) {
  struct buffer out = {.arena = arena};
  bool special = false;
  while (*text == '\'' || text_after(text, "$'") || text_after(text, "\\'")) {
    char kind = *text;
    special |= kind != '\'';
    text += kind == '\'' ? 1 : 2;
    if (kind == '\\') {
      buffer_add(&out, "'");
      continue;
    }
    while (text && *text && *text != '\'') {
      if (kind == '$' && *text == '\\') {
        text = read_escape(&out, text + 1, true);
      } else {
        buffer_append(&out, text++, 1);
      }
    }
    if (!text || !*text++) {
      return NULL;
    }
  }
  *word = buffer_text(&out);
  return special ? text : NULL;
}
