#include "base/text.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *text_after(const char *text, const char *prefix) {
  size_t length = strlen(prefix);
  return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text), suffix_length = strlen(suffix);
  return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

bool text_has_any(const char *text, const char *const *parts) {
  words_each(part, parts) {
    if (strstr(text, *part)) {
      return true;
    }
  }
  return false;
}

bool text_fits_any(const char *text, const char *const *patterns, int flags) {
  while (*patterns && fnmatch(*patterns, text, flags) != 0) {
    patterns++;
  }
  return *patterns;
}

int text_index(const char *const *array, const char *text) {
  for (int i = 0; array && array[i]; i++) {
    if (text_equal(array[i], text)) {
      return i;
    }
  }
  return -1;
}

size_t text_distance(const char *typed, const char *known) {
  size_t row[64], length = strnlen(known, COUNT_OF(row) - 1);
  for (size_t j = 0; j <= length; j++) {
    row[j] = j;
  }
  for (size_t i = 0; typed[i] && i < 200; i++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t replaced = diagonal + (typed[i] != known[j - 1]),
             inserted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
      diagonal = row[j];
      row[j] = replaced < inserted ? replaced : inserted;
    }
  }
  return row[length];
}

char *text_slice(struct arena *arena, const char *text, size_t length) {
  return memcpy(arena_alloc(arena, length + 1), text, length);
}

char *text_copy(struct arena *arena, const char *text) {
  return text_slice(arena, text, strlen(text));
}

char *text_trimmed(struct arena *arena, const char *text) {
  static const char blanks[] = " \t\r\n";
  text += strspn(text, blanks);
  size_t length = strlen(text);
  while (length > 0 && strchr(blanks, text[length - 1])) {
    length--;
  }
  return text_slice(arena, text, length);
}

char *text_format(struct arena *arena, const char *format, ...) {
  char small[256];
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(small, sizeof small, format, arguments);
  va_end(arguments);
  if (length < (int)sizeof small) {
    return text_slice(arena, small, length < 0 ? 0 : (size_t)length);
  }
  char *text = arena_alloc(arena, (size_t)length + 1);
  va_start(arguments, format);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

struct strings text_split(struct arena *arena, const char *text, char separator) {
  struct strings pieces = {0};
  char *piece = text_copy(arena, text);
  for (char *end; (end = strchr(piece, separator)); piece = end + 1) {
    *end = '\0';
    list_push(arena, &pieces, piece);
  }
  list_push(arena, &pieces, piece);
  return pieces;
}

size_t text_character(const char *text, size_t available, unsigned *codepoint) {
  static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  unsigned code = bytes[0];
  size_t length = code < 0x80 ? 1 : code < 0xc2 ? 0 : code < 0xe0 ? 2 : code < 0xf0 ? 3 : code < 0xf5 ? 4 : 0;
  if (length == 0 || length > available) {
    return 0;
  }
  code &= length == 1 ? 0x7fU : 0xffU >> (length + 1);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (bytes[i] & 0x3fU);
  }
  *codepoint = code;
  return code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

bool text_is_utf8(const char *text) {
  size_t left = strlen(text), length = 1;
  for (unsigned codepoint; left > 0 && length > 0; text += length, left -= length) {
    length = text_character(text, left, &codepoint);
  }
  return left == 0;
}

static bool is_deceptive(unsigned code) {
  static const unsigned ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0xad, 0xad},
                                       {0x61c, 0x61c},   {0x200b, 0x200f}, {0x2028, 0x202e},
                                       {0x2060, 0x2069}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f}};
  for (size_t i = 0; i < COUNT_OF(ranges) && code >= ranges[i][0]; i++) {
    if (code <= ranges[i][1]) {
      return true;
    }
  }
  return false;
}

const char *text_inert(struct arena *arena, const char *text, size_t length) {
  struct buffer out = {.arena = arena};
  for (size_t at = 0; at < length;) {
    unsigned code = 0;
    size_t size = text_character(text + at, length - at, &code);
    if (size && !is_deceptive(code)) {
      buffer_append(&out, text + at, size);
    } else if (size > 1) {
      buffer_add(&out, text_format(arena, "\\u{%x}", code));
    } else if (text[at] == '\n' || text[at] == '\t') {
      buffer_add(&out, text[at] == '\n' ? "\\n" : "\\t");
    } else {
      buffer_add(&out, text_format(arena, "\\x%02x", (unsigned char)text[at]));
    }
    at += size ? size : 1;
  }
  return buffer_text(&out);
}

const char *text_quoted(struct arena *arena, const char *text) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@,";
  if (*text && !text[strspn(text, plain)]) {
    return text;
  }
  struct strings pieces = text_split(arena, text, '\'');
  return text_format(arena, "'%s'", strings_join(arena, &pieces, "'\\''"));
}

void strings_extend(struct arena *arena, struct strings *list, const char *const *items) {
  for (; items && *items; items++) {
    list_push(arena, list, *items);
  }
}

bool strings_contain(const struct strings *list, const char *text) {
  return text_index(list->items, text) >= 0;
}

void strings_add_once(struct arena *arena, struct strings *list, const char *text) {
  if (!strings_contain(list, text)) {
    list_push(arena, list, text);
  }
}

static int compare_strings(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *list) {
  if (list->count > 1) {
    qsort(list->items, list->count, sizeof *list->items, compare_strings);
  }
}

const char *strings_join(struct arena *arena, const struct strings *list, const char *separator) {
  struct buffer out = {.arena = arena};
  list_each(item, list) {
    buffer_add(&out, item == list->items ? "" : separator);
    buffer_add(&out, *item);
  }
  return buffer_text(&out);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length) {
  if (!buffer->bytes || buffer->length + length >= buffer->capacity) {
    size_t capacity = (buffer->length + length) * 2 + 64;
    char *grown = arena_alloc(buffer->arena, capacity);
    buffer->bytes = buffer->bytes ? memcpy(grown, buffer->bytes, buffer->length) : grown;
    buffer->capacity = capacity;
  }
  memcpy(buffer->bytes + buffer->length, bytes, length);
  buffer->length += length;
  buffer->bytes[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text) {
  buffer_append(buffer, text, strlen(text));
}

const char *buffer_text(const struct buffer *buffer) {
  return buffer->bytes ? buffer->bytes : "";
}
