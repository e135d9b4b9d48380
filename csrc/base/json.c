#include "base/json.h"

#include <math.h>

static void write_string(struct buffer *out, const char *text, bool exact) {
  const char *end = text + strlen(text), *plain = text;
  buffer_add(out, "\"");
  while (text < end) {
    unsigned code = (unsigned char)*text;
    size_t size = code < 0x80 ? 1 : text_character(text, (size_t)(end - text), &code);
    if (size ? code >= 0x20 && code != '"' && code != '\\' && (code < 0x7f || code > 0x9f) : exact) {
      text += size ? size : 1;
      continue;
    }
    buffer_append(out, plain, (size_t)(text - plain));
    if (size && (code == '"' || code == '\\' || code == '\n')) {
      buffer_add(out, code == '"' ? "\\\"" : code == '\\' ? "\\\\" : "\\n");
    } else {
      buffer_add(out, text_format(out->arena, "\\u%04x", size ? code : 0xfffd));
    }
    plain = text += size ? size : 1;
  }
  buffer_append(out, plain, (size_t)(text - plain));
  buffer_add(out, "\"");
}

static void write_number(struct buffer *out, double number) {
  if (number >= 0 && number <= 9 && number == (int)number) { /* most are, and printf is slow */
    buffer_append(out, &"0123456789"[(int)number], 1);
    return;
  }
  char *text = isfinite(number) ? text_format(out->arena, "%.15g", number) : text_copy(out->arena, "null");
  char *comma = strchr(text, ','); /* the editor's locale may have a decimal comma */
  if (comma) {
    *comma = '.';
  }
  buffer_add(out, text);
}

static void write_value(struct buffer *out, const struct value *value, bool exact) {
  if (value->literal) {
    buffer_add(out, value->literal);
    return;
  }
  switch (value->type) {
  case VALUE_BOOLEAN:
    buffer_add(out, value->boolean ? "true" : "false");
    break;
  case VALUE_NUMBER:
    write_number(out, value->number);
    break;
  case VALUE_STRING:
  case VALUE_INVALID:
    write_string(out, value->string, exact);
    break;
  case VALUE_OPAQUE:
    write_string(out, text_format(out->arena, "%s: %p", value->string, value->opaque), exact);
    break;
  case VALUE_LIST:
  case VALUE_MAP:
    buffer_add(out, value->type == VALUE_LIST ? "[" : "{");
    list_each(member, value) {
      buffer_add(out, member == value->items ? "" : ",");
      if (member->key) {
        write_string(out, member->key, exact);
        buffer_add(out, ":");
      }
      write_value(out, member->value, exact);
    }
    buffer_add(out, value->type == VALUE_LIST ? "]" : "}");
    break;
  }
}

static const char *write_document(struct arena *arena, const struct value *value, bool exact) {
  struct buffer out = {.arena = arena};
  write_value(&out, value, exact);
  return buffer_text(&out);
}

const char *json_write(struct arena *arena, const struct value *value) {
  return write_document(arena, value, false);
}

const char *json_write_exact(struct arena *arena, const struct value *value) {
  return write_document(arena, value, true);
}
